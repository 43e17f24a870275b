package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	bothyv1 "example.com/bothy/gen/bothy/v1"
)

// The pace at which the way from a post to its arrival is timed.
const (
	eventsPerSecond = 20
	eventsTimed     = 100
	// The first events set up what the others use: a lease, a TLS connection, prepared statements.
	eventsUntimed = 5
)

// watchers is a set of streams, each on a connection of its own.
type watchers struct {
	conns    []*grpc.ClientConn
	cancel   context.CancelFunc
	arrivals chan time.Time
}

func (n *node) watch(count int) *watchers {
	ctx, cancel := context.WithCancel(n.as(n.oneGrant))
	w := &watchers{cancel: cancel, arrivals: make(chan time.Time, count)}
	for range count {
		conn := must(grpc.NewClient(n.grpc, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticConnWindowSize(1<<20)))
		w.conns = append(w.conns, conn)
		stream := must(bothyv1.NewEventServiceClient(conn).WatchEvents(ctx, &bothyv1.WatchEventsRequest{}))
		must(stream.Recv())
		go func() {
			for batch, err := stream.Recv(); err == nil; batch, err = stream.Recv() {
				for range batch.GetItems() {
					w.arrivals <- time.Now()
				}
			}
		}()
	}
	return w
}

func (w *watchers) close() {
	w.cancel()
	for _, conn := range w.conns {
		_ = conn.Close()
	}
}

// arrivalP99 posts at an even pace, and returns the 99th percentile of the milliseconds from sending a
// post to each of its arrivals.
func (n *node) arrivalP99(arrivals <-chan time.Time, perPost int) float64 {
	conn, in := dialHTTP(n.http), n.newInput()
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

// streams times the way from a post to those who wait for it.
func (b *bench) streams() {
	var figures []*figure
	for _, count := range []int{1, 100, manyOf} {
		figures = append(figures, &figure{name: plural(count, "stream"), under: 10, sample: func(n *node) float64 {
			w := n.watch(count)
			defer w.close()
			return n.arrivalP99(w.arrivals, count)
		}})
	}
	figures = append(figures, &figure{name: "1 receiver", under: 10, sample: (*node).receiverP99})
	b.table(fmt.Sprintf("Post to arrival at %d events a second, p99 in ms", eventsPerSecond), figures...)
}
