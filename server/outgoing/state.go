package outgoing

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// The causes of a change of state that do not arise from sending.
const (
	CauseOwner        delivery.Cause = "owner"
	CauseRestored     delivery.Cause = "restored"
	CauseSecretsReset delivery.Cause = "secrets_reset"
	CauseUninstalled  delivery.Cause = "uninstalled"
)

// stateTx is a transaction in which subscriptions may change their state.
type stateTx struct {
	*eventlog.Tx
	// entered holds the subscriptions that have, to be logged after the commit.
	entered []db.WebhookSubscription
}

// enter saves sub in another state and audits that.
func (tx *stateTx) enter(ctx context.Context, sub *db.WebhookSubscription, state db.SubscriptionState, cause delivery.Cause, details ...audit.Detail) error {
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

// enterAsOwner pauses or resumes. A subscription that was disabled starts again at the head of the log, and a
// catch-up first sends what it has missed.
func (tx *stateTx) enterAsOwner(ctx context.Context, sub *db.WebhookSubscription, c Change, outlived *outlivedDelivery) error {
	if sub.State != db.SubscriptionStateDisabled {
		return tx.enter(ctx, sub, c.State, CauseOwner)
	}
	head, err := tx.GetLogHead(ctx, 0)
	if err != nil {
		return err
	}
	details := []audit.Detail{audit.With("catch_up", c.catchesUp())}
	if c.catchesUp() {
		firstMissed, err := tx.requeueOutlived(ctx, sub, outlived, head.ExpiredSeq)
		if err != nil {
			return err
		}
		if firstMissed <= head.ExpiredSeq {
			details = append(details, lostDetails(delivery.SeqRange{First: firstMissed, Last: head.ExpiredSeq})...)
		}
		if err := addBackfill(ctx, tx.Tx, sub, max(sub.StartSeq, head.ExpiredSeq), head.Seq, nil); err != nil {
			return err
		}
	}
	sub.StartSeq = head.Seq
	return tx.enter(ctx, sub, c.State, CauseOwner, details...)
}

// lostDetails names in an audit entry the events that expired before they were sent.
func lostDetails(lost delivery.SeqRange) []audit.Detail {
	return []audit.Detail{audit.With("lost_from_seq", lost.First), audit.With("lost_to_seq", lost.Last)}
}

// outlivedDelivery is the delivery that disabled its subscription by outliving webhook.retry_max_age.
type outlivedDelivery struct {
	// GetLastOutlivedRow is zero if the delivery has been sent since.
	db.GetLastOutlivedRow
	// disabledAt is the subscription's start_seq, which tells one time of being disabled from the next.
	disabledAt int64
}

// findOutlived returns nil if no delivery's age has disabled the subscription. It reads all of the lane's dead
// deliveries, so it must run before the log's lock is taken.
func (s *Service) findOutlived(ctx context.Context, id ids.ID) (*outlivedDelivery, error) {
	sub, err := s.load(ctx, id)
	if err != nil || delivery.Cause(sub.StateCause) != delivery.CauseMaxAge {
		return nil, err
	}
	row, err := s.db.GetLastOutlived(ctx, sub.Lane)
	if postgres.IsNoRows(err) {
		err = nil
	}
	return &outlivedDelivery{row, sub.StartSeq}, err
}

// requeueOutlived queues what [Service.findOutlived] found, if its event is still kept. It returns the seq of the
// first event that the receiver may have missed.
func (tx *stateTx) requeueOutlived(ctx context.Context, sub *db.WebhookSubscription, d *outlivedDelivery, expiredSeq int64) (firstMissed int64, err error) {
	switch {
	case delivery.Cause(sub.StateCause) != delivery.CauseMaxAge:
		return sub.StartSeq + 1, nil
	case d == nil || d.disabledAt != sub.StartSeq:
		return 0, errChanged
	case d.Seq == 0:
		return sub.StartSeq + 1, nil
	case d.Seq <= expiredSeq:
		return d.Seq, nil
	}
	return d.Seq, tx.Requeue(ctx, db.RequeueParams{
		Lane: sub.Lane, Now: tx.Now, Replay: true, Seqs: []int64{d.Seq}, EventIds: []ids.ID{d.EventID}, TextBytes: []int32{d.TextBytes},
	})
}
