package main

import (
	"fmt"
	"slices"
)

// busy is the number of connections that stands for load.
const busy = 64

var transports = []transport{overREST, overGRPC}

func posting(name string, t transport, connections int, k kind) *figure {
	return &figure{name: name, sample: func(n *node) float64 { return n.postRate(t, connections, k) }}
}

// posts compares plain posts with what PostgreSQL itself can commit.
func (b *bench) posts() {
	var figures []*figure
	for _, load := range []struct {
		connections int
		goal        float64
	}{{1, 0.45}, {busy, 0.6}} {
		base := pgbench(load.connections)
		figures = append(figures, base)
		for _, t := range transports {
			f := posting(fmt.Sprintf("%s, %s", t.name, plural(load.connections, "connection")), t, load.connections, plain)
			f.over, f.atLeast = base, load.goal
			figures = append(figures, f)
		}
		if load.connections == 1 {
			figures = append(figures, &figure{name: "bare server, 1 connection", over: base, sample: func(n *node) float64 {
				return n.withBare(func(t transport) float64 { return n.postRate(t, 1, plain) })
			}})
		}
	}
	b.rates("Durable posts a second", figures...)
}

// kinds compares every other kind of post with the plain one.
func (b *bench) kinds() {
	for _, t := range transports {
		base := posting(plain.name, t, busy, plain)
		figures := []*figure{base}
		for _, k := range slices.Concat(t.ownKinds, kinds) {
			f := posting(k.name, t, busy, k)
			if f.over = base; !k.noGoal {
				f.atLeast = 0.6
			}
			figures = append(figures, f)
		}
		b.rates(fmt.Sprintf("Posts a second by kind, %s", t.name), figures...)
	}
}
