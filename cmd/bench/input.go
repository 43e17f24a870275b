package main

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
)

// The sizes of a message's text.
const (
	smallBytes = 300
	largeBytes = 60_000
)

type header struct{ name, value string }

func bearer(token string) []header { return []header{{"authorization", "Bearer " + token}} }

// request is a post, whichever interface takes it.
type request struct {
	headers []header
	body    []byte
	// text, if set, is what gRPC sends as a field in place of the body.
	text []byte
}

func (r *request) printf(format string, args ...any) { r.body = fmt.Appendf(r.body, format, args...) }

// input draws the content of posts for one connection.
type input struct {
	*rand.Rand
	prose []byte
}

// punctuation has marks that Markdown escapes, and none that JSON does.
const punctuation = ",.:-_*()"

var inputs atomic.Uint64

func (b *bench) newInput() *input {
	in := &input{Rand: rand.New(rand.NewPCG(b.seed, inputs.Add(1)))}
	for len(in.prose) < 2*largeBytes {
		for range 2 + in.IntN(8) {
			in.prose = append(in.prose, byte('a'+in.IntN(26)))
		}
		if in.IntN(6) == 0 {
			in.prose = append(in.prose, punctuation[in.IntN(len(punctuation))])
		}
		in.prose = append(in.prose, ' ')
	}
	return in
}

// text returns words that start with a letter. They are random, so PostgreSQL cannot compress them away.
func (in *input) text(size int) []byte {
	from := in.IntN(len(in.prose) - size - 2)
	for in.prose[from] < 'a' {
		from++
	}
	return in.prose[from : from+size]
}
