package chat

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
)

var errNoParent = fault.At("/parent_message_id", NotInChannel, "A thread grows from a message in the main thread of its text channel.")

// parentCheck is the [Part] of a post whose thread grows from an earlier message. It reads that message under
// the log's lock, or a title could be taken from a text that is being deleted.
type parentCheck struct{}

func (parentCheck) Key() Key { return Key{} }

func (parentCheck) Join(g *Group, post *Post) Planner {
	all := ParticipantOf[parents](g)
	all.ids = append(all.ids, post.Parent)
	return func(next func() (Posted, error)) (Posted, error) {
		if err := post.setParent(all.live[post.Parent]); err != nil {
			return Posted{}, err
		}
		return next()
	}
}

// setParent refuses a parent that is nil, because it is unknown or deleted, or that cannot have a thread.
func (post *Post) setParent(parent *db.Message) error {
	if parent == nil || parent.ThreadID != post.Channel.MainThreadID {
		return errNoParent
	}
	post.parent = titleSource{ID: parent.ID, ContentMD: parent.ContentMD}
	return nil
}

// parents is the [Participant] of [parentCheck].
type parents struct {
	ids  []ids.ID
	live map[ids.ID]*db.Message
}

func (all *parents) Load(ctx context.Context, q *db.Queries) error {
	rows, err := q.GetLiveMessages(ctx, all.ids)
	all.live = byKey(rows, func(m *db.Message) ids.ID { return m.ID })
	return err
}

func (*parents) Store(context.Context, *db.Queries, time.Time) error { return nil }
