package admission

import (
	"context"
	"sync"
	"time"

	"example.com/bothy/server/base/fault"
)

var errQueueFull = &fault.Error{
	Code: fault.RateLimited, RetryAfter: time.Second, Detail: "Too many of your requests are waiting. Send fewer at once.",
}

// CallerLimiter limits how many costly calls each caller runs at once. Every caller has its own queue, so
// one that floods the node delays only itself.
type CallerLimiter struct {
	// Concurrency is how many calls of one caller run at once.
	Concurrency int
	// Capacity is how many calls of one caller may be running or waiting.
	Capacity int

	mu     sync.Mutex
	queues map[string]*queue
}

// queue exists while its caller has calls running or waiting.
type queue struct {
	slots chan struct{}
	calls int
}

// Do runs work once the caller has a free slot. It refuses the call if the caller is at capacity, or if ctx
// ends first.
func (l *CallerLimiter) Do(ctx context.Context, caller string, work func() error) error {
	q := l.join(caller)
	if q == nil {
		return errQueueFull
	}
	defer l.leave(caller, q)
	select {
	case q.slots <- struct{}{}:
		defer func() { <-q.slots }()
		return work()
	case <-ctx.Done():
		return errQueueFull
	}
}

// join returns nil if the caller is at capacity.
func (l *CallerLimiter) join(caller string) *queue {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queues == nil {
		l.queues = map[string]*queue{}
	}
	q := l.queues[caller]
	if q == nil {
		q = &queue{slots: make(chan struct{}, l.Concurrency)}
		l.queues[caller] = q
	}
	if q.calls == l.Capacity {
		return nil
	}
	q.calls++
	return q
}

func (l *CallerLimiter) leave(caller string, q *queue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if q.calls--; q.calls == 0 {
		delete(l.queues, caller)
	}
}
