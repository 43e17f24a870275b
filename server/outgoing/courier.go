package outgoing

import (
	"context"
	"errors"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/jobs"
	"example.com/bothy/server/store/postgres"
)

const (
	// runLength is how many heads a courier reads at once.
	runLength = 256
	// troublePause is the wait after the database has failed.
	troublePause = 500 * time.Millisecond
)

// errLetGo ends a courier: its lane has nothing to send for now, or has become another's.
var errLetGo = errors.New("the lane is no longer held")

// courier sends the deliveries of one lane, one at a time, for as long as it holds the lease.
type courier struct {
	*worker
	lane  int32
	woken chan struct{}
	lease

	// state is the lane as of the last look. An owner who changes its queue or makes it due raises its nudges.
	state db.WebhookLane
	// after is the seq of the last head that has ended. Until the next nudge, none lies at or before it.
	after int64
	to    *target
}

// run reports whether it got the lease at all.
func (c *courier) run() (claimed bool) {
	if err := c.inTurn(c.claim); err != nil {
		if !postgres.IsNoRows(err) {
			c.trouble(err)
		}
		return false
	}
	defer c.release()
	for c.stopping.Err() == nil {
		err := c.advance()
		if errors.Is(err, errLetGo) {
			break
		}
		if err != nil { // The lease is kept, or an outage would be followed by a wait for its end.
			c.trouble(err)
			c.after = 0
			jobs.Sleep(c.stopping, troublePause)
		}
	}
	return true
}

// advance looks at the lane and does what is next.
func (c *courier) advance() error {
	if c.leaseIsShort() {
		if err := c.inTurn(c.renew); err != nil {
			return err
		}
		c.after = 0 // A crash of the database may have brought back what was recorded.
	}
	select {
	case <-c.woken:
	default:
	}
	var heads db.LookAtLaneRow
	var entitled entitlement
	err := c.inTurn(func(ctx context.Context) (err error) {
		heads, entitled, err = c.look(ctx)
		return err
	})
	if err != nil {
		return err
	}

	switch wait := c.state.DueAt.Sub(c.Log.Now()); {
	case wait > 0:
		return c.idle(wait)
	case len(heads.Seqs) > 0:
		if sentAll, err := c.sendRun(heads, entitled); err != nil || !sentAll || heads.Backfilling || len(heads.Seqs) == runLength {
			return err
		}
	case heads.Backfilling:
		return c.inTurn(c.backfill)
	}
	return c.idle(c.term())
}

// look reads the next heads, with the lease and the rights version on which the first of them may go.
func (c *courier) look(ctx context.Context) (heads db.LookAtLaneRow, entitled entitlement, err error) {
	heads, err = c.db.LookAtLane(ctx, db.LookAtLaneParams{Lane: c.lane, Epoch: c.epoch, QueueVersion: c.state.QueueVersion, AfterSeq: c.after, MaxRows: runLength})
	if postgres.IsNoRows(err) {
		err = errLetGo
	}
	if err != nil {
		return heads, entitled, err
	}
	if heads.WebhookLane.QueueVersion != c.state.QueueVersion {
		c.after = 0
	}
	c.state = heads.WebhookLane

	r, err := c.roster(ctx, versionsOf(heads).Subscriptions)
	if err != nil {
		return heads, entitled, err
	}
	m := r.byLane[c.lane]
	if !m.sends() {
		return heads, entitled, errLetGo
	}
	if c.to == nil || c.to.roster != r {
		to, err := c.target(r, m)
		if err != nil {
			return heads, entitled, err
		}
		c.to = to
	}
	entitled, err = c.entitlement(ctx, versionsOf(heads).Rights, m)
	return heads, entitled, err
}

func versionsOf(heads db.LookAtLaneRow) eventlog.Versions {
	return eventlog.VersionsOf(heads.RightsVersion, heads.RedactionVersion, heads.SubscriptionsVersion)
}

// idle waits for a wake-up, or for at most wait. Keeping the lease meanwhile spares the next event a
// claim, but it is not renewed for nothing.
func (c *courier) idle(wait time.Duration) error {
	left := time.Until(c.renewAt)
	select {
	case <-c.woken:
	case <-c.stopping.Done():
	case <-time.After(min(wait, left)):
		if wait > left && wait > sweepEvery {
			return errLetGo
		}
	}
	return nil
}

// head is the delivery that is next in a lane.
type head struct {
	seq int64
	// entries counts its rows in the history, and so tells whether anyone else has recorded a result.
	entries int32
}

// sendRun sends heads until anything happens that calls for a new look.
func (c *courier) sendRun(heads db.LookAtLaneRow, entitled entitlement) (sentAll bool, err error) {
	versions := versionsOf(heads)
	for i, seq := range heads.Seqs {
		e := c.events.peek(versions.Redaction, seq)
		if e == nil || seq <= heads.ExpiredSeq {
			if e, err = c.fetch(heads, i); e == nil {
				return false, err
			}
		}
		if refusal := entitled.refusal(e.Event); refusal != "" {
			return false, c.inTurn(func(ctx context.Context) error { return c.giveUp(ctx, seq, refusal) })
		}
		open, err := e.open()
		if err != nil || c.leaseIsShort() || c.stopping.Err() != nil {
			return false, err
		}

		ctx, cancel := context.WithDeadline(c.attempts, c.deadline())
		a := c.send(ctx, c.to, e.Event, open, heads.Replays[i])
		cancel()
		if a.Failure != "" && c.attempts.Err() != nil { // Cut off by a stop, which is not the receiver's fault.
			return false, errLetGo
		}
		c.observe(c.to, e.Event, a, heads.Replays[i])

		h := head{seq, heads.Entries[i]}
		if a.Failure != "" || c.state.Failures > 0 || c.state.Warned || c.state.SigningKeyKid != a.kid {
			return false, c.inTurn(func(ctx context.Context) error { return c.settle(ctx, h, a) })
		}
		current, recorded, err := c.recorder.record(success{lane: c.lane, epoch: c.epoch, head: h, Attempt: a})
		if err != nil || !recorded {
			return false, err
		}
		if c.after = seq; current != versions {
			return false, nil
		}
	}
	return true, nil
}

// fetch loads the event of the i-th head. It returns nil if the event has left the log, which ends the
// subscription, and if a version has risen while it was loading.
func (c *courier) fetch(heads db.LookAtLaneRow, i int) (e *cachedEvent, err error) {
	versions, seq := versionsOf(heads), heads.Seqs[i]
	err = c.inTurn(func(ctx context.Context) (err error) {
		if seq > heads.ExpiredSeq {
			if e, err = c.events.load(ctx, versions.Redaction, heads.Seqs[i:], heads.TextBytes[i:]); err != nil {
				return err
			}
		}
		if e == nil {
			return c.closeGap(ctx, c.lane, seq)
		}
		current, err := c.Log.Versions(ctx)
		if current != versions {
			e = nil
		}
		return err
	})
	return e, err
}
