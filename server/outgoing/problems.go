package outgoing

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/egress"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// halts holds the causes for which Bothy stops a subscription by itself, and what its notice says.
var halts = map[delivery.Cause]struct {
	state       db.SubscriptionState
	label, text string
}{
	delivery.CauseMaxPending: {db.SubscriptionStatePaused, "PAUSED",
		"has reached `webhook.max_pending_per_subscription`. Its events are still queued, and go out once you resume it."},
	delivery.CauseGone: {db.SubscriptionStateDisabled, "DISABLED", "was answered with 410 Gone." + enableAgain},
	delivery.CauseMaxAge: {db.SubscriptionStateDisabled, "DISABLED",
		"gave up a delivery after `webhook.retry_max_age`." + enableAgain},
	delivery.CauseMaxFailures: {db.SubscriptionStateDisabled, "DISABLED",
		"has failed `webhook.max_consecutive_failures` times in a row." + enableAgain},
	delivery.CauseGap: {db.SubscriptionStateDisabled, "DISABLED",
		"has lost events: they outlived `sync.event_retention` before they could be delivered." + enableAgain},
}

const enableAgain = " Enable it with `catch_up` to get what it misses meanwhile."

// report is the [delivery.Reporter].
func (s *Service) report(ctx context.Context, lanes []int32, check delivery.Check) error {
	// A batch is known to have committed only when the next one starts, or when all have ended well.
	var committed, last []db.WebhookSubscription
	err := retryBusy(ctx, func() error {
		return s.log.InBatches(ctx, authz.System, func(ctx context.Context, tx *eventlog.Tx, limit int32) (more bool, err error) {
			committed = append(committed, last...)
			batch := lanes[:min(len(lanes), int(limit))]
			if last, err = s.reportBatch(ctx, tx, batch, check); err != nil {
				return false, err
			}
			lanes = lanes[len(batch):]
			return len(lanes) > 0, nil
		})
	})
	if err == nil {
		committed = append(committed, last...)
	}
	s.logEntered(ctx, committed)
	return err
}

// reportBatch returns the subscriptions that it has stopped. Its writes are pipelined, so that a lane adds no
// round trip to those of its check.
func (s *Service) reportBatch(ctx context.Context, tx *eventlog.Tx, lanes []int32, check delivery.Check) ([]db.WebhookSubscription, error) {
	var notices []chat.Notice
	pipelined := *tx
	states := &stateTx{Tx: &pipelined}
	err := postgres.Pipeline(ctx, tx.Conn, func(q *db.Queries) error {
		pipelined.Queries = q
		if err := q.SetLockTimeout(ctx, rowLockTimeout.String()); err != nil {
			return err
		}
		problems, err := check(ctx, q, lanes)
		if err == nil && len(problems) > 0 {
			notices, err = states.handle(ctx, problems)
		}
		return err
	})
	if err == nil {
		err = s.chat.Notify(ctx, tx, notices...)
	}
	if err != nil {
		return nil, err
	}
	return states.entered, nil
}

// handle pauses or disables the subscriptions that problems call for, and returns the notices to post.
func (tx *stateTx) handle(ctx context.Context, problems []delivery.Problem) (notices []chat.Notice, err error) {
	byLane := make(map[int32]delivery.Problem, len(problems))
	for _, p := range problems {
		byLane[p.Lane] = p
	}
	rows, err := tx.ListSubscriptionsToNotify(ctx, slices.Collect(maps.Keys(byLane)))
	if err != nil {
		return nil, err
	}
	// Most problems leave the cursor alone, and the others can share one move.
	move := sync.OnceValues(func() (startMove, error) { return beginStartMove(ctx, tx.Tx) })

	for i := range rows {
		sub := &rows[i].WebhookSubscription
		p := byLane[sub.Lane]
		switch h := halts[p.Cause]; {
		case p.Cause == "":
			notices = append(notices, notice(&rows[i], "FAILING", failingText(p.Attempt)))
		case sub.State != h.state && sub.State != db.SubscriptionStateDisabled:
			if err := tx.halt(ctx, sub, p, move); err != nil {
				return nil, err
			}
			notices = append(notices, notice(&rows[i], h.label, h.text))
		}
		if p.Cause == delivery.CauseGap { // After the halt, whose own backfill may begin in the gap.
			if err := tx.AdvanceBackfills(ctx, p.Lost.Last, p.Lane, ids.None); err != nil {
				return nil, err
			}
		}
	}
	return notices, nil
}

// halt puts sub into the state that [halts] has for a problem.
func (tx *stateTx) halt(ctx context.Context, sub *db.WebhookSubscription, p delivery.Problem, move func() (startMove, error)) error {
	state := halts[p.Cause].state
	if state == db.SubscriptionStateDisabled { // It keeps the events up to now, even those that the consumer has yet to read.
		m, err := move()
		if err != nil {
			return err
		}
		if err := m.apply(ctx, tx.Tx, sub); err != nil {
			return err
		}
	}
	var details []audit.Detail
	if p.Cause == delivery.CauseGap {
		details = lostDetails(p.Lost)
	}
	return tx.enter(ctx, sub, state, p.Cause, details...)
}

func notice(row *db.ListSubscriptionsToNotifyRow, label, text string) chat.Notice {
	host := egress.HostOf(row.WebhookSubscription.URL)
	return chat.Notice{
		Channel: row.NoticeChannelID, Title: label + " " + host,
		Content: fmt.Sprintf("**%s** The subscription of %s to %s %s\n\nSubscription %s",
			label, markdown.Escape(row.AppName), markdown.Code(host), text, markdown.Code(row.WebhookSubscription.ID.String())),
	}
}

// failingText is the text of the notice about a subscription whose last attempt was a.
func failingText(a delivery.Attempt) string {
	last := markdown.Code(string(a.Failure))
	if a.Status != 0 {
		last = fmt.Sprintf("status %d", a.Status)
	}
	if a.Hint != "" {
		last += " (" + markdown.Escape(a.Hint) + ")"
	}
	return "keeps failing, last with " + last + ". Its events are kept, and Bothy goes on trying."
}
