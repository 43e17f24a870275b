// Package groupcommit lets many goroutines share each commit.
//
// It has no timer. An item that finds the queue idle is committed at once, by its own goroutine, and
// whatever arrives during a commit makes up the next group. So a lone item waits for nothing, and groups
// grow by themselves as the load does.
package groupcommit

import "sync"

// Queue commits items one group at a time. It runs no goroutine while it is idle.
type Queue[Item any] struct {
	// Pick splits the waiting items into the next group and those that go on waiting. It may drop items, and
	// returns an empty group only if none is left.
	Pick func(waiting []Item) (group, rest []Item)
	// Commit stores a group and tells each item how that went.
	Commit func(group []Item)

	mu      sync.Mutex
	busy    bool
	waiting []Item
}

// Add hands an item over. It may return before or after the item's commit.
func (q *Queue[Item]) Add(item Item) {
	q.mu.Lock()
	q.waiting = append(q.waiting, item)
	idle := !q.busy
	q.busy = true
	q.mu.Unlock()

	if idle && q.commitNext() && q.more() {
		go q.drain() // The caller's item is committed, so it should not wait for the others.
	}
}

func (q *Queue[Item]) drain() {
	for busy := true; busy; {
		busy = q.commitNext()
	}
}

// commitNext reports whether there was a group. If not, the queue is idle.
func (q *Queue[Item]) commitNext() bool {
	var group []Item
	q.mu.Lock()
	group, q.waiting = q.Pick(q.waiting)
	q.busy = len(group) > 0
	q.mu.Unlock()

	if len(group) > 0 {
		q.Commit(group)
	}
	return len(group) > 0
}

// more reports whether any item waits. If not, the queue is idle.
func (q *Queue[Item]) more() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.busy = len(q.waiting) > 0
	return q.busy
}
