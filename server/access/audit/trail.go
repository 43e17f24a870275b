package audit

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
)

const writeTimeout = 5 * time.Second

// Trail reads the audit log and records refusals, which have no transaction to be part of.
type Trail struct {
	queries *db.Queries
	window  time.Duration
	now     func() time.Time
	logger  *slog.Logger

	mu sync.Mutex
	// repeats counts how often each refusal of this window has recurred since it was written.
	repeats map[Denial]int32
}

// Denial is a refusal of an actor who has been authenticated.
type Denial struct {
	Actor  ids.ID
	Action Action
	Target ids.ID
	Reason fault.Reason
}

// NewTrail returns a trail that folds the repeats of a refusal within window into one entry.
func NewTrail(queries *db.Queries, window time.Duration, now func() time.Time, logger *slog.Logger) *Trail {
	return &Trail{queries: queries, window: window, now: now, logger: logger, repeats: map[Denial]int32{}}
}

// List returns entries, newest first.
func (t *Trail) List(ctx context.Context, filter db.ListAuditEventsParams) ([]db.ListAuditEventsRow, error) {
	return t.queries.ListAuditEvents(ctx, filter)
}

// Deny records a refusal: at once the first time, and after that as a count at the end of the window.
func (t *Trail) Deny(ctx context.Context, d Denial) {
	t.mu.Lock()
	count, seen := t.repeats[d]
	if seen {
		count++
	}
	t.repeats[d] = count
	t.mu.Unlock()

	if !seen {
		// The entry is written even if the client has disconnected.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
		defer cancel()
		t.write(ctx, d, 1)
	}
}

// Run writes the counts at the end of each window, and once more when ctx ends.
func (t *Trail) Run(ctx context.Context) {
	for tick := time.Tick(t.window); ctx.Err() == nil; {
		select {
		case <-tick:
		case <-ctx.Done():
		}
		t.flush(context.WithoutCancel(ctx))
	}
}

func (t *Trail) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	t.mu.Lock()
	repeats := t.repeats
	t.repeats = map[Denial]int32{}
	t.mu.Unlock()

	for d, count := range repeats {
		if count > 0 {
			t.write(ctx, d, count)
		}
	}
}

// write logs a failure instead of returning it: the caller is refused either way.
func (t *Trail) write(ctx context.Context, d Denial, count int32) {
	err := t.queries.InsertAuditEvent(ctx, db.InsertAuditEventParams{
		ID: ids.New(), OccurredAt: t.now(), ActorID: d.Actor, Action: string(d.Action),
		Outcome: db.AuditOutcomeDeny, TargetID: d.Target, Reason: string(d.Reason), Count: count, Details: []byte("{}"),
	})
	if err != nil {
		t.logger.WarnContext(ctx, "refusal not audited", "action", d.Action, "error", err)
	}
}
