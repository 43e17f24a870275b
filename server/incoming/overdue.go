package incoming

import (
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/store/eventlog"
)

const (
	// HeartbeatCheckEvery is how often each worker must call [Service.CheckHeartbeats].
	HeartbeatCheckEvery = time.Second
	// A longer pause between two checks, by any nodes, means that Bothy could not take posts.
	downtimeAfter = 2 * HeartbeatCheckEvery
)

// CheckHeartbeats posts a notice for each webhook that has become overdue. Any number of nodes may call it. What
// it has done stays done if it is cut short.
func (s *Service) CheckHeartbeats(ctx context.Context) error {
	if expected, err := s.Log.DB.ExpectsPosts(ctx); err != nil || !expected {
		return err
	}
	// An index on due_at would cost every heartbeat a write to it. So the search reads all that are expected,
	// and does so without the log's lock.
	candidates, err := s.Log.DB.ListDueWebhooks(ctx, s.Log.Time())
	if err != nil {
		return err
	}
	return s.Log.InBatches(ctx, authz.System, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		watch, err := tx.GetHeartbeatWatch(ctx)
		if err != nil || watch.Maintenance { // Maintenance refuses posts. Not checking then makes it count as downtime.
			return false, err
		}
		if postponing, err := creditDowntime(ctx, tx, watch.SilenceWatch, limit); postponing || err != nil {
			return true, err
		}
		batch := candidates[:min(len(candidates), int(limit))]
		if err := s.raiseAlarms(ctx, tx, batch); err != nil {
			return false, err
		}
		candidates = candidates[len(batch):]
		return len(candidates) > 0, nil
	})
}

// creditDowntime notes that a check has run. If Bothy was down before it, it moves the due times of up to limit
// webhooks on by that long, and reports whether others are still owed the same.
func creditDowntime(ctx context.Context, tx *eventlog.Tx, watch db.SilenceWatch, limit int32) (more bool, err error) {
	pause, checkedAt := tx.Now.Sub(watch.CheckedAt), tx.Now
	pausedAgain := pause > downtimeAfter && watch.Downtime > 0
	if pausedAgain { // It waits for the pass that it has interrupted, or some would get the first pause twice.
		checkedAt = watch.CheckedAt
	} else if pause > downtimeAfter {
		watch.Downtime = pause
	}
	if watch.Downtime > 0 {
		done, err := tx.PostponeHeartbeats(ctx, db.PostponeHeartbeatsParams{Downtime: watch.Downtime, Now: tx.Now, After: watch.PostponedID, MaxRows: limit})
		if err != nil {
			return false, err
		}
		if more = len(done) == int(limit); more {
			watch.PostponedID = done[len(done)-1]
		} else {
			watch.Downtime, watch.PostponedID = 0, ids.None
		}
	}
	return more || pausedAgain, tx.SetHeartbeatWatch(ctx, checkedAt, watch.Downtime, watch.PostponedID)
}

// raiseAlarms posts a notice for each of the webhooks that is still overdue.
func (s *Service) raiseAlarms(ctx context.Context, tx *eventlog.Tx, webhooks []ids.ID) error {
	if len(webhooks) == 0 {
		return nil
	}
	overdue, err := tx.MarkSilentWebhooks(ctx, webhooks, tx.Now)
	if err != nil {
		return err
	}
	notices := make([]chat.Notice, len(overdue))
	for i, w := range overdue {
		last := "It has not posted yet."
		if w.LastUsedAt != nil {
			last = "Its last post was at " + w.LastUsedAt.UTC().Format(time.DateTime) + " UTC."
		}
		notices[i] = noticeAbout(&w, "SILENT", fmt.Sprintf("should post every %s and is overdue. %s", brief(w.ExpectEvery), last))
	}
	return s.Chat.Notify(ctx, tx, notices...)
}

// brief writes 24h for 24h0m0s.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
