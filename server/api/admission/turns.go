package admission

import (
	"context"
	"sync"
	"time"

	"example.com/bothy/server/base/fault"
)

var errLine = &fault.Error{
	Code: fault.RateLimited, RetryAfter: time.Second, Detail: "Too many of your requests are waiting. Send fewer at once.",
}

// Turns gives each caller a line of its own for costly work, so that a flood waits behind itself.
type Turns struct {
	// Width is how many calls of one caller run at once, and Length how many may run or wait.
	Width, Length int

	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	running chan struct{}
	length  int
}

// Do runs work when it is the caller's turn.
func (t *Turns) Do(ctx context.Context, caller string, work func() error) error {
	l := t.join(caller)
	if l == nil {
		return errLine
	}
	defer t.leave(caller, l)
	select {
	case l.running <- struct{}{}:
		defer func() { <-l.running }()
		return work()
	case <-ctx.Done():
		return errLine
	}
}

func (t *Turns) join(caller string) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[string]*line{}
	}
	l := t.lines[caller]
	if l == nil {
		l = &line{running: make(chan struct{}, t.Width)}
		t.lines[caller] = l
	}
	if l.length == t.Length {
		return nil
	}
	l.length++
	return l
}

func (t *Turns) leave(caller string, l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.length--; l.length == 0 {
		delete(t.lines, caller)
	}
}
