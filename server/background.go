package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"example.com/bothy/server/incoming"
	"example.com/bothy/server/store/jobs"
)

// retentionBatch is how many rows one step of retention removes, where it does not need the log's lock.
const retentionBatch = 1000

// runBackground starts the background work of every node, and the work of the worker role.
func (s *Server) runBackground(c *core) error {
	ctx, cancel := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	s.onStop(func(context.Context) error { cancel(); loops.Wait(); return nil })

	loops.Go(func() { c.log.Run(ctx) })
	loops.Go(func() { c.trail.Run(ctx) })
	if !s.cfg.Server.Role.RunsWorkers() {
		return nil
	}

	loops.Go(func() { c.outgoing.Run(ctx) })
	loops.Go(func() { s.every(ctx, incoming.HeartbeatCheckEvery, "heartbeat check", c.incoming.CheckHeartbeats) })
	queue, err := jobs.New(c.log.DB.Pool, s.telemetry.Logger, s.chores(c))
	if err != nil {
		return err
	}
	if err := queue.Start(ctx); err != nil {
		return err
	}
	s.onStop(queue.StopAndCancel)
	return nil
}

// every is for work that is too frequent to be a job. It logs only the first of a row of failures.
func (s *Server) every(ctx context.Context, interval time.Duration, name string, work func(context.Context) error) {
	failing := false
	for tick := time.Tick(interval); ctx.Err() == nil; {
		bounded, cancel := context.WithTimeout(ctx, s.cfg.Server.RequestTimeout)
		err := work(bounded)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			s.telemetry.Logger.WarnContext(ctx, name+" failed", "error", err)
		}
		failing = err != nil
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func (s *Server) chores(c *core) []jobs.Chore {
	return []jobs.Chore{
		{Name: "event retention", Every: 10 * time.Minute, Run: func(ctx context.Context) error {
			before := c.log.Now().Add(-s.cfg.Sync.EventRetention)
			if err := c.log.Expire(ctx, before); err != nil {
				return err
			}
			return c.chat.PurgeHistory(ctx, before, retentionBatch)
		}},
		{Name: "message retention", Every: time.Hour, Run: c.chat.ExpireMessages},
		{Name: "receipt conversion", Every: time.Hour, Run: func(ctx context.Context) error {
			return jobs.InBatches(ctx, retentionBatch, c.chat.ConvertReceipts)
		}},
		{Name: "abandoned runs", Every: time.Minute, Run: c.agents.FailAbandonedRuns},
		{Name: "delivery retention", Every: 10 * time.Minute, Run: func(ctx context.Context) error {
			return c.outgoing.Expire(ctx, c.log.Now().Add(-s.cfg.Retention.WebhookDeliveries), retentionBatch)
		}},
		{Name: "credential retention", Every: time.Hour, Run: func(ctx context.Context) error {
			return errors.Join(
				jobs.InBatches(ctx, retentionBatch, c.identity.ExpireSessions),
				jobs.InBatches(ctx, retentionBatch, c.idempotency.Expire))
		}},
	}
}
