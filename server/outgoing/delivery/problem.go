package delivery

import (
	"context"
	"maps"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/groupcommit"
)

// Cause says why a subscription changes its state.
type Cause string

// The causes that arise from sending.
const (
	CauseMaxPending  Cause = "max_pending"
	CauseGone        Cause = "gone"
	CauseMaxAge      Cause = "retry_max_age"
	CauseMaxFailures Cause = "max_consecutive_failures"
	CauseGap         Cause = "gap"
)

// Problem is something about a lane that the owner of its subscription must be told.
type Problem struct {
	Lane int32
	// Cause says why the subscription must stop. If it is empty, the lane keeps failing but goes on trying.
	Cause Cause
	// Attempt is the last one, if that caused the problem.
	Attempt Attempt
	// Lost is set for [CauseGap].
	Lost SeqRange
}

// SeqRange is the events from First to Last, both included.
type SeqRange struct{ First, Last int64 }

// Reporter stops the subscriptions of lanes that have a problem, and tells their owners. It takes the lanes in
// batches, and calls check for each batch in the transaction that acts on the result, under the log's lock.
type Reporter func(ctx context.Context, lanes []int32, check Check) error

// Check returns the problems that lanes still have, and writes what must commit along with them. Its queries
// are those of a [postgres.Pipeline]. It runs again if its transaction is retried.
type Check func(ctx context.Context, q *db.Queries, lanes []int32) ([]Problem, error)

// problemQueue reports the problems of lane workers in groups. When thousands of receivers fail at once, their
// workers would otherwise compete for the log's lock and leave little of it to posts.
type problemQueue struct {
	*Sender
	// ctx ends when shutdown stops waiting.
	ctx   context.Context
	queue groupcommit.Queue[*queuedProblem]
}

// laneCheck is a [Check] for one lane. It returns nil if there is no problem.
type laneCheck func(context.Context, *db.Queries) (*Problem, error)

type queuedProblem struct {
	lane  int32
	check laneCheck
	done  chan error
}

func newProblemQueue(ctx context.Context, s *Sender) *problemQueue {
	p := &problemQueue{Sender: s, ctx: ctx}
	p.queue.Pick, p.queue.Commit = pickGroup, p.commit
	return p
}

// add reports what check finds, and waits until that is committed.
func (p *problemQueue) add(lane int32, check laneCheck) error {
	done := make(chan error, 1)
	p.queue.Add(&queuedProblem{lane, check, done})
	return <-done
}

func (p *problemQueue) commit(group []*queuedProblem) {
	checks := make(map[int32]laneCheck, len(group))
	for _, queued := range group {
		checks[queued.lane] = queued.check
	}
	err := p.withTimeout(p.ctx, func(ctx context.Context) error { return p.reportEach(ctx, checks) })
	for _, queued := range group {
		queued.done <- err
	}
}

// reportEach reports on lanes that each have a check of their own.
func (s *Sender) reportEach(ctx context.Context, checks map[int32]laneCheck) error {
	return s.report(ctx, slices.Sorted(maps.Keys(checks)), func(ctx context.Context, q *db.Queries, lanes []int32) (problems []Problem, err error) {
		for _, lane := range lanes {
			problem, err := checks[lane](ctx, q)
			if err != nil {
				return nil, err
			}
			if problem != nil {
				problems = append(problems, *problem)
			}
		}
		return problems, nil
	})
}
