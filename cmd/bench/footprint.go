package main

import (
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

// footprint measures what a node costs to keep. Each figure starts from a fresh process.
func (b *bench) footprint() {
	b.table("Footprint",
		&figure{name: "Start to ready, ms", under: 1000, sample: func(n *node) float64 {
			n.stop()
			return n.start().Seconds() * 1000
		}},
		&figure{name: "Resident when idle, MB", under: 50, sample: func(n *node) float64 {
			n.restart()
			time.Sleep(n.span)
			return n.resident()
		}},
		&figure{name: "Resident under load, MB", under: 100, sample: func(n *node) float64 { return n.peakUnder(plain) }},
		&figure{name: "Resident under 60 KB posts, MB", under: 150, sample: func(n *node) float64 {
			return n.peakUnder(kind{write: native(largeBytes)})
		}},
		&figure{name: "Resident per idle gRPC stream, KB", under: 50, sample: func(n *node) float64 {
			return n.perStream(func() func() { return n.watch(manyOf).close })
		}},
		&figure{name: "Resident per idle HTTP stream, KB", under: 50, sample: func(n *node) float64 {
			return n.perStream(n.openEventStreams)
		}},
	)
}

func (n *node) restart() {
	n.stop()
	n.start()
}

func (n *node) peakUnder(k kind) float64 {
	n.restart()
	peak := make(chan float64, 1)
	time.AfterFunc(n.span, func() { peak <- n.resident() })
	n.postRate(overREST, busy, k)
	return <-peak
}

// perStream opens three sets of streams and counts the last two, so that the cost of the first call is left out.
func (n *node) perStream(open func() (closeAll func())) float64 {
	n.restart()
	defer open()()
	before := n.resident()
	defer open()()
	defer open()()
	return (n.resident() - before) * 1000 / (2 * manyOf)
}

func (n *node) openEventStreams() (closeAll func()) {
	var all errgroup.Group
	all.SetLimit(8)
	responses := make([]*http.Response, manyOf)
	for i := range responses {
		request := must(http.NewRequestWithContext(n.ctx, http.MethodGet, "http://"+n.http+"/api/v1/events/stream", nil))
		request.Header.Set("Authorization", "Bearer "+n.oneGrant)
		all.Go(func() (err error) {
			if responses[i], err = http.DefaultClient.Do(request); err == nil && responses[i].StatusCode != http.StatusOK { //nolint:bodyclose // closeAll does.
				return errors.New("a stream was refused: " + responses[i].Status)
			}
			return err
		})
	}
	check(all.Wait())
	return func() {
		for _, response := range responses {
			_ = response.Body.Close()
		}
	}
}
