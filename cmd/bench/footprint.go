package main

import (
	"time"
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
		perStream(overREST), perStream(overGRPC),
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
