package main

import (
	"context"
	"sync"
	"time"
)

// footprint measures what a node costs to keep. Each figure starts from a fresh process.
func (b *bench) footprint() {
	b.costs("Footprint",
		&figure{name: "Start to ready, ms", under: 1000, sample: func(n *node) float64 {
			n.stop()
			return n.start().Seconds() * 1000
		}},
		&figure{name: "Resident when idle, MB", under: 50, sample: func(n *node) float64 {
			n.restart()
			time.Sleep(n.span)
			return n.resident()
		}},
		peak("under load", 100, posting("", overREST, busy, plain)),
		peak("under 60 KB posts", 150, posting("", overREST, busy, kind{write: native(largeBytes)})),
		peak("delivering to "+plural(manyOf, "subscription"), 150, draining(manyOf, 0, 40)),
		perStream(overREST), perStream(overGRPC),
	)
}

func (n *node) restart() {
	n.stop()
	n.start()
}

// peak is the most resident memory that is seen while load is sampled.
func peak(name string, goal float64, load *figure) *figure {
	return &figure{name: "Resident " + name + ", MB", under: goal, sample: func(n *node) (most float64) {
		n.restart()
		ctx, stop := context.WithCancel(n.ctx)
		var watcher sync.WaitGroup
		defer stop()
		watcher.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(n.span / 10) {
				most = max(most, n.resident())
			}
		})
		load.sample(n)
		stop()
		watcher.Wait()
		return most
	}}
}

// perStream opens three sets of streams and counts the last two, so that the cost of the first call is left out.
func perStream(t transport) *figure {
	return &figure{name: "Resident per idle stream, " + t.name + ", KB", under: 50, sample: func(n *node) float64 {
		n.restart()
		var resident [3]float64
		for i := range resident {
			_, closeAll := n.watch(t, manyOf)
			defer closeAll()
			resident[i] = n.resident()
		}
		return (resident[2] - resident[0]) * 1000 / (2 * manyOf)
	}}
}
