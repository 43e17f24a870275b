package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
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

// client is one connection, which makes one request at a time.
type client interface {
	io.Closer
	post(hook, *request) error
	// watch opens a stream of events, and nextBatch waits for its next answer.
	watch(token string) error
	nextBatch() (events int, err error)
}

type dialer func(addr string) io.ReadWriteCloser

func dialPolled(addr string) io.ReadWriteCloser { return must(net.Dial("tcp", addr)) }

// dialBlocking waits in the kernel, as pgbench does. Go's poller would add thread wake-ups of the client's
// own to each round trip.
func dialBlocking(addr string) io.ReadWriteCloser {
	conn := must(net.Dial("tcp", addr))
	defer conn.Close()
	file := must(conn.(*net.TCPConn).File())
	defer file.Close()
	fd := must(syscall.Dup(int(file.Fd())))
	check(syscall.SetNonblock(fd, false))
	return os.NewFile(uintptr(fd), addr)
}

// transport is an interface of the server.
type transport struct {
	name string
	open func(*node, dialer) client
	// ownKinds is the kinds of post that only this interface has.
	ownKinds []kind
}

var (
	overREST = transport{name: "REST", open: func(n *node, dial dialer) client { return newHTTPConn(dial(n.http)) }}
	overGRPC = transport{
		name: "gRPC", open: func(n *node, dial dialer) client { return newGRPCConn(dial(n.grpc)) },
		ownKinds: []kind{{name: "native, typed", write: typed}},
	}
)

// postRate returns how many posts of a kind the node acknowledges per second.
func (n *node) postRate(t transport, connections int, k kind) float64 {
	n.forgetPosts()
	hooks, dial := k.hooks(n), dialPolled
	if connections == 1 {
		dial = dialBlocking
	}
	before, acknowledged := n.lastSeq(), new(atomic.Int64)
	workers := make([]func() error, connections)
	for i := range workers {
		conn, in := t.open(n, dial), n.newInput()
		defer conn.Close()
		var r request
		workers[i] = func() error {
			r = request{body: r.body[:0]}
			k.write(in, &r)
			acknowledged.Add(1) // A failure ends the run.
			return conn.post(hooks[in.IntN(len(hooks))], &r)
		}
	}
	rate := n.drive(workers)
	// Now and then a post repeats the text under its key, and so changes nothing.
	if events := n.lastSeq() - before; events < acknowledged.Load()*99/100 {
		check(fmt.Errorf("%d posts left only %d events", acknowledged.Load(), events))
	}
	return rate
}

func (n *node) lastSeq() int64 {
	return must(strconv.ParseInt(n.sql("SELECT seq FROM log_end"), 10, 64))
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
