package main

import (
	"errors"
	"fmt"
	"time"
)

// The pace at which the way from a post to its arrival is timed.
const (
	eventsPerSecond = 20
	eventsTimed     = 100
	// The first events set up what the others use: a lease, a TLS connection, prepared statements.
	eventsUntimed = 5
)

// watch opens streams, each on a connection of its own, and reports when each of them gets an event.
func (n *node) watch(t transport, count int) (_ <-chan time.Time, closeAll func()) {
	arrivals, conns := make(chan time.Time, count), make([]client, count)
	for i := range conns {
		conn := t.open(n, dialPolled)
		conns[i] = conn
		check(conn.watch(n.oneGrant))
		must(conn.nextBatch())
		go func() {
			for events, err := conn.nextBatch(); err == nil; events, err = conn.nextBatch() {
				for range events {
					arrivals <- time.Now()
				}
			}
		}()
	}
	return arrivals, func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}
}

// arrivalP99 posts at an even pace, and returns the 99th percentile of the milliseconds from sending a
// post to each of its arrivals.
func (n *node) arrivalP99(t transport, arrivals <-chan time.Time, perPost int) float64 {
	conn, in := t.open(n, dialPolled), n.newInput()
	defer conn.Close()
	ms := paced(eventsPerSecond, eventsUntimed+eventsTimed, func() (took []time.Duration) {
		var r request
		plain.write(in, &r)
		sent, late := time.Now(), time.After(time.Minute)
		check(conn.post(n.plain, &r))
		for range perPost {
			select {
			case at := <-arrivals:
				took = append(took, at.Sub(sent))
			case <-late:
				check(errors.New("an event did not arrive"))
			}
		}
		return took
	})
	return quantile(ms[eventsUntimed*perPost:], 0.99)
}

func (n *node) streamP99(t transport, count int) float64 {
	arrivals, closeAll := n.watch(t, count)
	defer closeAll()
	return n.arrivalP99(t, arrivals, count)
}

// streams times the way from a post to those who wait for it.
func (b *bench) streams() {
	figures := []*figure{{name: "1 receiver", under: 10, sample: (*node).receiverP99}}
	for _, count := range []int{1, 100, manyOf} {
		for _, t := range transports {
			figures = append(figures, &figure{name: plural(count, "stream") + ", " + t.name, under: 10, sample: func(n *node) float64 {
				return n.streamP99(t, count)
			}})
		}
	}
	figures = append(figures, &figure{name: plural(manyOf, "stream") + ", bare server", sample: func(n *node) float64 {
		return n.withBare(func(t transport) float64 { return n.streamP99(t, manyOf) })
	}})
	b.costs(fmt.Sprintf("Post to arrival at %d events a second, p99 in ms", eventsPerSecond), figures...)
}
