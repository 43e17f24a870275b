package eventlog

import (
	"context"
	"slices"
	"sync"
	"time"
)

// followTimeout bounds one read. A stream has no deadline of its own, and all followers wait for the one that reads.
const followTimeout = 10 * time.Second

// tail is the newest stretch of the log. Everyone who follows the log closely reads from it, so a
// write costs one read of the database however many streams there are.
type tail struct {
	mu sync.Mutex
	// page holds the events after from.
	from int64
	page Page
	// fresh is the [Log.Changed] channel from before page was read.
	fresh <-chan struct{}
}

// Follow is [Log.Read] for a reader that keeps up. Unless the page has More, the reader waits for the
// returned channel before it calls again.
func (l *Log) Follow(ctx context.Context, after int64) (Page, <-chan struct{}, error) {
	ctx, cancel := context.WithTimeout(ctx, followTimeout)
	defer cancel()
	changed := l.Changed()
	page, shared, err := l.tail.read(ctx, l, after, changed)
	if !shared {
		page, err = l.Read(ctx, after)
	}
	return page, changed, err
}

func (t *tail) read(ctx context.Context, l *Log, after int64, changed <-chan struct{}) (page Page, shared bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if after < t.from {
		return Page{}, false, nil
	}

	if t.fresh != changed || t.page.Rights < l.Versions.Known() || after > t.page.Seq || after == t.page.Seq && t.page.More {
		start := max(after, t.page.Seq)
		next, err := l.Read(ctx, start)
		if err != nil {
			return Page{}, true, err
		}
		// A new version may stand for a deleted message, whose text must not be handed out again.
		if start > t.page.Seq || next.Rights != t.page.Rights {
			t.from, t.page.Events = start, nil
		}
		next.Events = slices.Concat(t.trimmed(), next.Events)
		t.page, t.fresh = next, changed
		if after < t.from {
			return Page{}, false, nil
		}
	}

	page = t.page
	first, _ := slices.BinarySearchFunc(page.Events, after+1, func(e *Event, seq int64) int { return int(e.Seq - seq) })
	page.Events = page.Events[first:]
	return page, true, nil
}

// trimmed returns the newest events, up to one page, and moves from past the rest.
func (t *tail) trimmed() []*Event {
	events, text := t.page.Events, 0
	for i, e := range slices.Backward(events) {
		if text += TextBytes(e); len(events)-i > pageEvents || text > pageTextBytes {
			t.from = e.Seq
			return events[i+1:]
		}
	}
	return events
}
