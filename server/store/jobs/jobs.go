// Package jobs runs background work on River, which elects one node to schedule it and hands each job to
// one of the workers.
package jobs

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// Chore is work that recurs, on one node at a time. It must be safe to repeat and to cut short.
type Chore struct {
	Name  string
	Every time.Duration
	Run   func(context.Context) error
}

// InBatches calls remove until it removes nothing more, and pauses between calls so as not to saturate the database.
// It is for work that needs no lock. Changes under the log's lock use Log.InBatches of package eventlog.
func InBatches(ctx context.Context, batch int32, remove func(context.Context, int32) (int64, error)) error {
	for {
		started := time.Now()
		if removed, err := remove(ctx, batch); err != nil || removed == 0 {
			return err
		}
		if Sleep(ctx, time.Since(started)); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

type choreArgs struct {
	Name string `json:"name"`
}

func (choreArgs) Kind() string { return "chore" }

// New returns a client that works on chores once it is started.
func New(pool *pgxpool.Pool, logger *slog.Logger, chores []Chore) (*river.Client[pgx.Tx], error) {
	byName := map[string]Chore{}
	var periodic []*river.PeriodicJob
	for _, chore := range chores {
		byName[chore.Name] = chore
		periodic = append(periodic, river.NewPeriodicJob(river.PeriodicInterval(chore.Every),
			func() (river.JobArgs, *river.InsertOpts) {
				return choreArgs{chore.Name}, &river.InsertOpts{MaxAttempts: 1}
			},
			&river.PeriodicJobOpts{RunOnStart: true}))
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[choreArgs]) error {
		chore, known := byName[job.Args.Name]
		if !known { // A newer node has scheduled it, and will again.
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, chore.Every)
		defer cancel()
		return chore.Run(ctx)
	}))
	return river.NewClient(riverpgxv5.New(pool), &river.Config{
		Logger: logger, Workers: workers, PeriodicJobs: periodic, JobTimeout: -1,
		Queues:   map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2}},
		PollOnly: true, // LISTEN would not pass a pooler.
	})
}
