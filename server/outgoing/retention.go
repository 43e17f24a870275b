package outgoing

import (
	"context"
	"errors"
	"time"

	"example.com/bothy/server/store/jobs"
)

// Expire removes the history from before a time, and all that is left of deleted subscriptions, batch rows
// at a time. It never touches a pending delivery of a subscription that exists.
func (s *Service) Expire(ctx context.Context, before time.Time, batch int32) error {
	lanes, err := s.db.ListLanes(ctx)
	for i := 0; i < len(lanes) && err == nil; i++ {
		lane := lanes[i].Lane
		if Cause(lanes[i].StateCause) == CauseMaxAge { // A catch-up finds the delivery that died in its history.
			continue
		}
		if !lanes[i].Orphaned {
			err = s.expireLane(ctx, lane, before, s.firstHour(), batch)
			continue
		}
		end := s.Log.Now().Add(statsHours * time.Hour) // Past the clock of any node.
		err = errors.Join(
			jobs.InBatches(ctx, batch, func(ctx context.Context, limit int32) (int64, error) { return s.db.PurgeQueue(ctx, lane, limit) }),
			s.expireLane(ctx, lane, end, end, batch))
		if err == nil {
			err = s.db.DeleteLane(ctx, lane)
		}
	}
	return err
}

func (s *Service) expireLane(ctx context.Context, lane int32, history, hours time.Time, batch int32) error {
	return errors.Join(s.db.ExpireHours(ctx, lane, hours), jobs.InBatches(ctx, batch, func(ctx context.Context, limit int32) (int64, error) {
		return s.db.ExpireHistory(ctx, lane, limit, history)
	}))
}
