package delivery

import (
	"context"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/groupcommit"
)

// groupSize bounds the lanes whose results commit together.
const groupSize = 256

func pickGroup[Item any](waiting []Item) (group, rest []Item) {
	n := min(len(waiting), groupSize)
	return waiting[:n], waiting[n:]
}

// recorder stores ordinary successes in groups, across lanes.
//
// Its commits do not wait for the disk, so a crash of the database repeats the last few deliveries.
type recorder struct {
	*Sender
	// ctx ends when shutdown stops waiting.
	ctx   context.Context
	queue groupcommit.Queue[*success]
}

// success is an attempt to record, and then the outcome of recording it.
type success struct {
	lane  int32
	epoch int64
	head
	Attempt

	versions eventlog.Versions
	recorded bool
	err      error
	done     chan struct{}
}

func newRecorder(ctx context.Context, s *Sender) *recorder {
	r := &recorder{Sender: s, ctx: ctx}
	r.queue.Pick, r.queue.Commit = pickGroup, r.commit
	return r
}

// record returns the versions at its commit. It records nothing if the lease or the head has changed.
func (r *recorder) record(s success) (versions eventlog.Versions, recorded bool, err error) {
	s.done = make(chan struct{})
	r.queue.Add(&s)
	<-s.done
	return s.versions, s.recorded, s.err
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
	versions := eventlog.VersionsOf(result.RightsVersion, result.RedactionVersion, result.SubscriptionsVersion)
	for _, s := range group {
		s.versions, s.recorded, s.err = versions, slices.Contains(result.Lanes, s.lane), err
		close(s.done)
	}
}
