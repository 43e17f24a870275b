package eventlog

import (
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
)

// Snapshot is the part of a payload that is stored with its event, as JSON.
//
// Events outlive releases, so the JSON names in this file are a storage format: add members, but never
// rename one or change its type. That is why these are not the table rows, which follow the schema.
type Snapshot struct {
	Thread  *Thread  `json:"thread,omitempty"`
	Channel *Channel `json:"channel,omitempty"`
	Run     *Run     `json:"run,omitempty"`
}

// Thread is a thread as it was at an event.
type Thread struct {
	ID              ids.ID        `json:"id"`
	ChannelID       ids.ID        `json:"channel_id"`
	Kind            db.ThreadKind `json:"kind"`
	Title           string        `json:"title"`
	ParentMessageID ids.ID        `json:"parent_message_id"`
	CreatedBy       ids.ID        `json:"created_by"`
	CreatedAt       time.Time     `json:"created_at"`
	// LastSeq and ActiveAt are the thread_seq and the time of its newest message.
	LastSeq  int64     `json:"last_seq"`
	ActiveAt time.Time `json:"active_at"`
}

// ThreadOf returns the snapshot of a thread.
func ThreadOf(t db.Thread, lastSeq int64, activeAt time.Time) *Thread {
	return &Thread{
		ID: t.ID, ChannelID: t.ChannelID, Kind: t.Kind, Title: t.Title, ParentMessageID: t.ParentMessageID,
		CreatedBy: t.CreatedBy, CreatedAt: t.CreatedAt, LastSeq: lastSeq, ActiveAt: activeAt,
	}
}

// Channel is a channel as it was at an event.
type Channel struct {
	ID           ids.ID         `json:"id"`
	SpaceID      ids.ID         `json:"space_id"`
	Name         string         `json:"name"`
	Kind         db.ChannelKind `json:"kind"`
	Topic        string         `json:"topic"`
	ReadOnly     bool           `json:"read_only"`
	FreeResponse bool           `json:"free_response"`
	MainThreadID ids.ID         `json:"main_thread_id"`
	Retention    time.Duration  `json:"retention"`
	CreatedAt    time.Time      `json:"created_at"`
	ArchivedAt   *time.Time     `json:"archived_at"`
}

// ChannelOf returns the snapshot of a channel. The conversion stops compiling when a column changes.
func ChannelOf(c db.Channel) *Channel { return new(Channel(c)) }

// Run is a run as it was at an event.
type Run struct {
	ID        ids.ID      `json:"id"`
	AgentID   ids.ID      `json:"agent_id"`
	MessageID ids.ID      `json:"message_id"`
	ThreadID  ids.ID      `json:"thread_id"`
	State     db.RunState `json:"state"`
	CreatedAt time.Time   `json:"created_at"`
	UpdatedAt time.Time   `json:"updated_at"`
}

// RunOf returns the snapshot of a run. The conversion stops compiling when a column changes.
func RunOf(r db.Run) *Run { return new(Run(r)) }
