package outgoing

import (
	"context"
	"errors"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/store/jobs"
	"example.com/bothy/server/store/postgres"
)

// Expire removes the history from before a time, and all that is left of deleted subscriptions, batch rows
// at a time. It never touches a pending delivery of a subscription that exists.
func (s *Service) Expire(ctx context.Context, before time.Time, batch int32) error {
	lanes, err := s.db.ListLanes(ctx)
	for i := 0; i < len(lanes) && err == nil; i++ {
		if lanes[i].Orphaned {
			err = s.purgeLane(ctx, lanes[i].Lane, batch)
		} else {
			err = s.expireLane(ctx, lanes[i], before, batch)
		}
	}
	return err
}

func (s *Service) expireLane(ctx context.Context, lane db.ListLanesRow, before time.Time, batch int32) error {
	history := db.ExpireHistoryParams{Lane: lane.Lane, Before: before}
	if delivery.Cause(lane.StateCause) == delivery.CauseMaxAge { // A catch-up needs the entry of the delivery that disabled it.
		outlived, err := s.db.GetLastOutlived(ctx, lane.Lane)
		if err != nil && !postgres.IsNoRows(err) {
			return err
		}
		history.SparedSeq, history.SparedEntry = outlived.Seq, outlived.Entry
	}
	return errors.Join(s.db.ExpireHours(ctx, lane.Lane, s.firstHour()), s.expireHistory(ctx, history, batch))
}

// purgeLane removes the lane of a deleted subscription.
func (s *Service) purgeLane(ctx context.Context, lane, batch int32) error {
	end := s.log.Now().Add(statsHours * time.Hour) // Later than the clock of any node.
	err := errors.Join(
		jobs.InBatches(ctx, batch, func(ctx context.Context, limit int32) (int64, error) { return s.db.PurgeQueue(ctx, lane, limit) }),
		s.db.ExpireHours(ctx, lane, end),
		s.expireHistory(ctx, db.ExpireHistoryParams{Lane: lane, Before: end}, batch))
	if err != nil {
		return err
	}
	return s.db.DeleteLane(ctx, lane)
}

func (s *Service) expireHistory(ctx context.Context, p db.ExpireHistoryParams, batch int32) error {
	return jobs.InBatches(ctx, batch, func(ctx context.Context, limit int32) (int64, error) {
		p.MaxRows = limit
		return s.db.ExpireHistory(ctx, p)
	})
}
