package outgoing

import (
	"context"
	"slices"
	"sync"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/authz"
)

// groupSize bounds the successes of one statement.
const groupSize = 256

// recorder stores plain successes in groups, across lanes. It has no timer: one that finds it idle is
// stored at once by its own goroutine, and whatever arrives meanwhile makes up the next group.
//
// Its commits do not wait for the disk, so a crash of the database repeats the last few deliveries.
type recorder struct {
	*Service
	// ctx ends when a stop no longer waits.
	ctx context.Context

	mu    sync.Mutex
	busy  bool
	queue []*success
}

type success struct {
	lane  int32
	epoch int64
	head
	Attempt

	rights   authz.Version
	recorded bool
	err      error
	done     chan struct{}
}

// record returns the version of the rights at its commit. It records nothing if the lease or the head
// has changed.
func (r *recorder) record(s success) (rights authz.Version, recorded bool, err error) {
	s.done = make(chan struct{})
	r.mu.Lock()
	r.queue = append(r.queue, &s)
	idle := !r.busy
	r.busy = true
	r.mu.Unlock()

	if idle {
		r.commit(r.take())
		if group := r.take(); len(group) > 0 {
			go r.drain(group)
		}
	}
	<-s.done
	return s.rights, s.recorded, s.err
}

func (r *recorder) drain(group []*success) {
	for ; len(group) > 0; group = r.take() {
		r.commit(group)
	}
}

// take returns the next group. If that is empty, the recorder is idle.
func (r *recorder) take() (group []*success) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := min(len(r.queue), groupSize)
	group, r.queue, r.busy = r.queue[:n], r.queue[n:], n > 0
	return group
}

func (r *recorder) commit(group []*success) {
	var p db.RecordSuccessesParams
	for _, s := range group {
		p.Lanes, p.Epochs, p.Seqs, p.Entries = append(p.Lanes, s.lane), append(p.Epochs, s.epoch), append(p.Seqs, s.seq), append(p.Entries, s.entries)
		p.StartedAt, p.DurationMs = append(p.StartedAt, s.StartedAt), append(p.DurationMs, int32(s.Duration.Milliseconds()))
		p.ResponseCodes = append(p.ResponseCodes, s.Status)
	}
	ctx, cancel := context.WithTimeout(r.ctx, r.DatabaseTimeout)
	defer cancel()
	result, err := r.db.RecordSuccesses(ctx, p)
	for _, s := range group {
		s.rights, s.recorded, s.err = authz.Version(result.RightsVersion), slices.Contains(result.Lanes, s.lane), err
		close(s.done)
	}
}
