package eventlog

import (
	"context"
	"encoding/json"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/ids"
)

// Event is one change. The log fills in ID, Seq, OccurredAt and ActorKind.
type Event struct {
	ID         ids.ID
	Seq        int64
	Type       eventtype.Type
	OccurredAt time.Time
	ActorID    ids.ID
	ActorKind  db.PrincipalKind

	SpaceID, ChannelID, ThreadID ids.ID
	// Audience is the only principal that may read the event, if it is set.
	Audience ids.ID

	// Message is stored as a reference to its version.
	Message *Message
	Snapshot
}

// Message is a message with what is shown along with it.
type Message struct {
	db.Message
	ChannelID ids.ID
	Author    db.Principal
	// TriggerState is the state of the run that the message started, if it did.
	TriggerState *db.RunState
}

// VisibleTo reports whether a principal with the given permissions may read e.
func (e *Event) VisibleTo(principal ids.ID, h *authz.Permissions) bool {
	return (e.Audience.IsZero() || e.Audience == principal) &&
		h.Sees(authz.Target{SpaceID: e.SpaceID, ChannelID: e.ChannelID})
}

// Append adds events to the log, in order. The transaction of q must hold the log's lock.
func Append(ctx context.Context, q *db.Queries, at time.Time, events []Event) error {
	n := len(events)
	switch n {
	case 0:
		return nil
	case 1: // Arrays of one would cost a lone post more than its inserts do.
		r, err := events[0].row(at)
		if err != nil {
			return err
		}
		return q.AppendEvent(ctx, r)
	}
	c := db.AppendEventsParams{
		OccurredAt: at, Ids: make([]ids.ID, n), ActorIds: make([]ids.ID, n), SpaceIds: make([]ids.ID, n),
		ChannelIds: make([]ids.ID, n), ThreadIds: make([]ids.ID, n), Types: make([]string, n),
		AudienceIds: make([]ids.ID, n), Payloads: make([][]byte, n),
		MessageIds: make([]ids.ID, n), MessageVersions: make([]int32, n), MessageBytes: make([]int32, n),
	}
	for i := range events {
		r, err := events[i].row(at)
		if err != nil {
			return err
		}
		c.Ids[i], c.Types[i], c.ActorIds[i], c.AudienceIds[i], c.Payloads[i] = r.ID, r.Type, r.ActorID, r.AudienceID, r.Payload
		c.SpaceIds[i], c.ChannelIds[i], c.ThreadIds[i] = r.SpaceID, r.ChannelID, r.ThreadID
		c.MessageIds[i], c.MessageVersions[i], c.MessageBytes[i] = r.MessageID, r.MessageVersion, r.MessageBytes
	}
	return q.AppendEvents(ctx, c)
}

func (e *Event) row(at time.Time) (r db.AppendEventParams, err error) {
	r = db.AppendEventParams{
		ID: ids.New(), OccurredAt: at, Type: string(e.Type), ActorID: e.ActorID, AudienceID: e.Audience,
		SpaceID: e.SpaceID, ChannelID: e.ChannelID, ThreadID: e.ThreadID, MessageBytes: int32(TextBytes(e)),
	}
	if e.Message != nil {
		r.MessageID, r.MessageVersion = e.Message.ID, e.Message.Version
	}
	if e.Snapshot != (Snapshot{}) {
		r.Payload, err = json.Marshal(e.Snapshot)
	}
	return r, err
}

// TextBytes returns the size of the message text in events.
func TextBytes(events ...*Event) (size int) {
	for _, e := range events {
		if e.Message != nil {
			size += len(e.Message.ContentMD)
		}
	}
	return size
}
