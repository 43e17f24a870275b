package eventlog

import (
	"sync"
	"sync/atomic"
)

// signal wakes those who wait for the log to move.
type signal struct {
	mu      sync.Mutex
	changed chan struct{}
	// unsent holds a value while other nodes have not been told of a commit.
	unsent chan struct{}
	// alone says that there is no other node to tell.
	alone atomic.Bool
}

// Changed returns a channel that is closed after the next write on any node, and at the latest after
// a second. Take it before reading, so that nothing can slip in between.
func (l *Log) Changed() <-chan struct{} {
	s := &l.signal
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *signal) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (s *signal) committed() {
	s.wake()
	if s.alone.Load() {
		return
	}
	select {
	case s.unsent <- struct{}{}:
	default:
	}
}
