package main

import (
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// drive calls each of workers again and again, all at once, and returns the calls per second. It stops
// after one span, and does not count the tenth of one before it.
func (b *bench) drive(workers []func() error) float64 {
	var calls atomic.Int64
	var over atomic.Bool
	var all errgroup.Group
	for _, work := range workers {
		all.Go(func() error {
			for ; !over.Load(); calls.Add(1) {
				if err := work(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	time.Sleep(b.span / 10)
	before, began := calls.Load(), time.Now()
	time.Sleep(b.span)
	rate := float64(calls.Load()-before) / time.Since(began).Seconds()
	over.Store(true)
	check(all.Wait())
	return rate
}

// poster is one connection that posts to webhooks, one request at a time.
type poster interface {
	io.Closer
	post(hook, *request) error
}

// transport is an interface of the server.
type transport struct {
	name string
	dial func(*node) poster
}

var (
	overREST = transport{"REST", func(n *node) poster { return dialHTTP(n.http) }}
	overGRPC = transport{"gRPC", func(n *node) poster { return dialGRPC(n.grpc) }}
)

// postRate returns how many posts of a kind the node acknowledges per second.
func (n *node) postRate(t transport, connections int, k kind) float64 {
	n.forgetPosts()
	hooks := k.hooks(n)
	workers := make([]func() error, connections)
	for i := range workers {
		conn, in := t.dial(n), n.newInput()
		defer conn.Close()
		var r request
		workers[i] = func() error {
			r = request{body: r.body[:0]}
			k.write(in, &r)
			return conn.post(hooks[in.IntN(len(hooks))], &r)
		}
	}
	return n.drive(workers)
}

// paced calls act at an even rate, count times, and returns the milliseconds that it reported.
func paced(perSecond, count int, act func() []time.Duration) (ms []float64) {
	tick := time.NewTicker(time.Second / time.Duration(perSecond))
	defer tick.Stop()
	for range count {
		<-tick.C
		for _, took := range act() {
			ms = append(ms, took.Seconds()*1000)
		}
	}
	return ms
}
