package outgoing

import (
	"cmp"
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// Cause says why a subscription changed its state.
type Cause string

// Every cause.
const (
	CauseOwner        Cause = "owner"
	CauseMaxPending   Cause = "max_pending"
	CauseRestored     Cause = "restored"
	CauseSecretsReset Cause = "secrets_reset"
	CauseGone         Cause = "gone"
	CauseMaxAge       Cause = "retry_max_age"
	CauseMaxFailures  Cause = "max_consecutive_failures"
	CauseGap          Cause = "gap"
	CauseUninstalled  Cause = "uninstalled"
)

// halts holds the causes for which Bothy stops a subscription by itself, and what its notice says.
var halts = map[Cause]struct {
	state       db.SubscriptionState
	label, text string
}{
	CauseMaxPending: {db.SubscriptionStatePaused, "PAUSED",
		"has reached `webhook.max_pending_per_subscription`. Its events are still queued, and go out once you resume it."},
	CauseGone: {db.SubscriptionStateDisabled, "DISABLED", "was answered with 410 Gone." + enableAgain},
	CauseMaxAge: {db.SubscriptionStateDisabled, "DISABLED",
		"gave up a delivery after `webhook.retry_max_age`." + enableAgain},
	CauseMaxFailures: {db.SubscriptionStateDisabled, "DISABLED",
		"has failed `webhook.max_consecutive_failures` times in a row." + enableAgain},
	CauseGap: {db.SubscriptionStateDisabled, "DISABLED",
		"has lost events: they outlived `sync.event_retention` before they could be delivered." + enableAgain},
}

const enableAgain = " Enable it with `catch_up` to get what it misses meanwhile."

// stateTx is a transaction in which subscriptions may change their state.
type stateTx struct {
	*eventlog.Tx
	// entered waits to be logged until the commit.
	entered []db.WebhookSubscription
}

// changeStates runs fn in a write of the log, and logs the changes of state once they are committed.
func (s *Service) changeStates(ctx context.Context, actor authz.Actor, fn func(*stateTx) error) error {
	entered, err := eventlog.Change(ctx, s.Log, actor, func(logTx *eventlog.Tx) ([]db.WebhookSubscription, error) {
		tx := &stateTx{Tx: logTx}
		err := fn(tx)
		return tx.entered, err
	})
	if err != nil {
		return err
	}
	s.logEntered(ctx, entered)
	return nil
}

func (s *Service) logEntered(ctx context.Context, entered []db.WebhookSubscription) {
	for _, sub := range entered {
		s.logger.WarnContext(ctx, "webhook subscription state changed", keySubscription, sub.ID.String(),
			keyState, sub.State, keyReason, cmp.Or(Cause(sub.StateCause), CauseOwner), keyHost, hostOf(&sub))
	}
}

// enter saves sub in another state and audits that.
func (tx *stateTx) enter(ctx context.Context, sub *db.WebhookSubscription, state db.SubscriptionState, cause Cause, details ...audit.Detail) error {
	from := sub.State
	sub.State, sub.StateCause = state, string(cause)
	if state == db.SubscriptionStateActive {
		sub.StateCause = ""
	}
	if err := save(ctx, tx.Tx, sub); err != nil {
		return err
	}
	tx.entered = append(tx.entered, *sub)
	return auditChange(ctx, tx.Tx, "webhook_out.transition", sub, append(details, audit.With("from", from), audit.With("to", state), audit.With("cause", cause))...)
}

// enterAsOwner pauses or resumes. A subscription that was disabled starts afresh at the head of the log.
func (tx *stateTx) enterAsOwner(ctx context.Context, sub *db.WebhookSubscription, c Change) error {
	if sub.State != db.SubscriptionStateDisabled {
		return tx.enter(ctx, sub, c.State, CauseOwner)
	}
	head, err := tx.GetLogHead(ctx, 0)
	if err != nil {
		return err
	}
	c.CatchUp = c.CatchUp || c.State == db.SubscriptionStatePaused // The resume that follows could not ask for it.
	details := []audit.Detail{audit.With("catch_up", c.CatchUp)}
	if c.CatchUp {
		after, err := tx.requeueOutlived(ctx, sub, head.ExpiredSeq)
		if err != nil {
			return err
		}
		if after < head.ExpiredSeq {
			details = append(details, lost(after, head.ExpiredSeq)...)
		}
		if err := addBackfill(ctx, tx.Tx, sub, max(sub.StartSeq, head.ExpiredSeq), head.Seq, nil); err != nil {
			return err
		}
	}
	sub.StartSeq = head.Seq
	return tx.enter(ctx, sub, c.State, CauseOwner, details...)
}

// requeueOutlived queues the delivery whose age disabled sub, if one did and its event is still kept. It returns
// the seq after which the receiver has missed events.
func (tx *stateTx) requeueOutlived(ctx context.Context, sub *db.WebhookSubscription, expiredSeq int64) (after int64, err error) {
	if Cause(sub.StateCause) != CauseMaxAge {
		return sub.StartSeq, nil
	}
	d, err := tx.GetLastOutlived(ctx, sub.Lane)
	if postgres.IsNoRows(err) {
		return sub.StartSeq, nil
	}
	if err == nil && d.Seq > expiredSeq {
		err = tx.Requeue(ctx, db.RequeueParams{
			Lane: sub.Lane, Now: tx.Now, Replay: true, Seqs: []int64{d.Seq}, EventIds: []ids.ID{d.EventID}, TextBytes: []int32{d.TextBytes},
		})
	}
	return d.Seq - 1, err
}

// halt pauses or disables sub, as one of [halts] has it, and says so in its channel.
func (s *Service) halt(ctx context.Context, tx *stateTx, sub *db.WebhookSubscription, cause Cause, details ...audit.Detail) error {
	h := halts[cause]
	if sub.State == db.SubscriptionStateDisabled {
		return nil
	}
	if h.state == db.SubscriptionStateDisabled {
		if err := handOver(ctx, tx.Tx, sub); err != nil {
			return err
		}
	}
	if err := tx.enter(ctx, sub, h.state, cause, details...); err != nil {
		return err
	}
	return s.notify(ctx, tx.Tx, sub, h.label, h.text)
}
