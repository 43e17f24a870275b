package eventlog

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// followTimeout bounds one read. A stream has no deadline of its own, and all followers wait for the one that reads.
const followTimeout = 10 * time.Second

// tail is the newest stretch of the log. Everyone who follows the log closely reads from it, so a
// write costs one read of the database however many streams there are.
type tail struct {
	newest atomic.Pointer[stretch]
	// extending is held by the one follower that reads the database.
	extending sync.Mutex
	// redaction is the highest version that any read on this node has returned.
	redaction atomic.Int64
}

func (t *tail) sawRedaction(version RedactionVersion) {
	for known := t.redaction.Load(); known < int64(version); known = t.redaction.Load() {
		t.redaction.CompareAndSwap(known, int64(version))
	}
}

// stretch is the events after from. It is never changed.
type stretch struct {
	Page
	from int64
	// changed is the [Log.Changed] channel from before the page was read.
	changed <-chan struct{}
}

// Follow is [Log.Read] for a reader that keeps up. Unless the page has More, the reader waits for the
// returned channel before it calls again.
func (l *Log) Follow(ctx context.Context, after int64) (page Page, changed <-chan struct{}, err error) {
	s := l.tail.newest.Load()
	if l.outdated(s, after) {
		if s, err = l.extend(ctx, after); err != nil {
			return Page{}, nil, err
		}
	}
	if after < s.from {
		ctx, cancel := context.WithTimeout(ctx, followTimeout)
		defer cancel()
		changed = l.Changed()
		page, err = l.Read(ctx, after)
		return page, changed, err
	}
	page = s.Page
	first, _ := slices.BinarySearchFunc(page.Events, after+1, func(e *Event, seq int64) int { return int(e.Seq - seq) })
	page.Events = page.Events[first:]
	return page, s.changed, nil
}

// outdated reports whether s has to be extended for a reader.
func (l *Log) outdated(s *stretch, after int64) bool {
	if s == nil {
		return true
	}
	if after < s.from { // The reader is behind, and reads for itself.
		return false
	}
	select {
	case <-s.changed:
		return true
	default:
		usedUp := after > s.Seq || after == s.Seq && s.More
		return usedUp || s.Rights < l.Rights.Known() || int64(s.Redaction) < l.tail.redaction.Load()
	}
}

func (l *Log) extend(ctx context.Context, after int64) (*stretch, error) {
	deadline := time.Now().Add(followTimeout) // Includes the wait for the mutex, so that a stall times all followers out at once.
	l.tail.extending.Lock()
	defer l.tail.extending.Unlock()
	old := l.tail.newest.Load()
	if !l.outdated(old, after) {
		return old, nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline) // Made only here, because a timer per follower is costly.
	defer cancel()
	old = cmp.Or(old, &stretch{})
	start, changed := max(after, old.Seq), l.Changed()
	page, err := l.Read(ctx, start)
	if err != nil {
		return nil, err
	}
	s := &stretch{page, start, changed}
	// After a deletion the older events are dropped, because they may hold the deleted text.
	if start == old.Seq && page.Redaction == old.Redaction {
		from, kept := old.lastPage()
		s.from, s.Events = from, slices.Concat(kept, page.Events)
	}
	l.tail.newest.Store(s)
	return s, nil
}

// lastPage returns the newest events, up to one page, and the seq that they follow.
func (s *stretch) lastPage() (from int64, _ []*Event) {
	text := 0
	for i, e := range slices.Backward(s.Events) {
		if text += TextBytes(e); len(s.Events)-i > pageEvents || text > pageTextBytes {
			return e.Seq, s.Events[i+1:]
		}
	}
	return s.from, s.Events
}
