// Package audit keeps the append-only record of what was done and what was refused.
package audit

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
)

// Action names an operation, such as "grant.create".
type Action string

// Detail is one fact about an entry. It never holds a secret or the text of a message.
type Detail struct {
	key   string
	value json.RawMessage
	err   error
}

// With returns a detail that holds value as JSON. A zero [ids.ID] or an empty string is left out.
func With[T any](key string, value T) Detail {
	encoded, err := json.Marshal(value)
	return Detail{key, encoded, err}
}

// Changed marks an entry with no_change if what was asked for already held.
func Changed(changed bool) Detail {
	if changed {
		return Detail{}
	}
	return With("no_change", true)
}

// Entry is something that an actor did.
type Entry struct {
	At      time.Time
	Actor   ids.ID
	Action  Action
	Target  ids.ID
	Details []Detail
}

// Record writes e with q, which belongs to the transaction of what e records.
func Record(ctx context.Context, q *db.Queries, e Entry) error {
	members := make(map[string]json.RawMessage, len(e.Details))
	var failed error
	for _, d := range e.Details {
		failed = errors.Join(failed, d.err)
		if v := string(d.value); v != "" && v != `""` && v != "null" {
			members[d.key] = d.value
		}
	}
	details, err := json.Marshal(members)
	if err := errors.Join(failed, err); err != nil {
		return err
	}
	return q.InsertAuditEvent(ctx, db.InsertAuditEventParams{
		ID: ids.New(), OccurredAt: e.At, ActorID: e.Actor, Action: string(e.Action),
		Outcome: db.AuditOutcomeAllow, TargetID: e.Target, Count: 1, Details: details,
	})
}
