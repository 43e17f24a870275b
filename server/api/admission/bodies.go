package admission

import (
	"context"

	"golang.org/x/sync/semaphore"

	"example.com/bothy/server/base/fault"
)

// SmallBody is the size up to which a request needs no room in [Bodies], so that large ones cannot crowd it out.
const SmallBody = 64 << 10

// parsedShare divides the budget to give what is parsed at once, since a parsed body takes several times its size.
const parsedShare = 4

var errBodies = fault.Busy("Too many large bodies are in memory (http.max_buffered_body_bytes). Try again shortly.", nil)

// Bodies is the memory budget for large requests.
type Bodies struct {
	bytes        int64
	held, parsed *semaphore.Weighted
}

// NewBodies returns a budget of the given size. A body that is larger takes all of it.
func NewBodies(bytes int64) *Bodies {
	return &Bodies{bytes, semaphore.NewWeighted(bytes), semaphore.NewWeighted(bytes / parsedShare)}
}

// Load reserves size bytes, waiting until ctx ends. It then runs read, which returns the actual size, and waits
// until the body may be parsed. The caller calls release once it has answered.
func (b *Bodies) Load(ctx context.Context, size int64, read func() int64) (release func(), err error) {
	if b.held.Acquire(ctx, min(size, b.bytes)) != nil {
		return nil, errBodies
	}
	actual := min(read(), size)
	b.held.Release(min(size, b.bytes) - min(actual, b.bytes))
	return b.parse(actual), nil
}

// keep is [Bodies.Load] for a body that is already in memory, so that waiting would save nothing.
func (b *Bodies) keep(size int64) (release func(), err error) {
	if !b.held.TryAcquire(min(size, b.bytes)) {
		return nil, errBodies
	}
	return b.parse(size), nil
}

// parse waits without a deadline: the budget bounds the calls ahead, and each of them has its own.
func (b *Bodies) parse(size int64) (release func()) {
	share := min(size, b.bytes/parsedShare)
	_ = b.parsed.Acquire(context.Background(), share)
	return func() {
		b.parsed.Release(share)
		b.held.Release(min(size, b.bytes))
	}
}
