package chat

import (
	"cmp"
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
)

// clockSkew is how far the clock of a sender may be off.
const clockSkew = time.Minute

// UpsertKey is the [Part] that makes a post edit the message that was last posted with the same key, if the
// channel still has that. All but Owner and Value are for alert groups.
type UpsertKey struct {
	Owner, Value ids.ID

	// Close ends the incident: the next post that does not close starts a new message.
	Close bool
	// Since is when the incident began. A message that was last changed well before belongs to an earlier
	// one, whose end never arrived.
	Since time.Time
	// With a State, a post that changes it is also added as a reply: beside the message, or with a ReplyTitle
	// in a thread that grows from it. A post that changes only the text, as new values do, only edits.
	State      string
	ReplyTitle string
}

// Key implements [Part].
func (u *UpsertKey) Key() Key { return Key{u.Owner, u.Value} }

// Join implements [Part].
func (u *UpsertKey) Join(g *Group, post *Post) Planner {
	all := ParticipantOf[upserts](g)
	all.owners, all.keys = append(all.owners, u.Owner), append(all.keys, u.Value)

	return func(next func() (Posted, error)) (Posted, error) {
		existing := all.stored[u.Key()]
		if !u.continues(existing, post, g.Now) {
			posted, err := next()
			if posted.Message != nil {
				all.set(u, posted.Message.ID)
			}
			return posted, err
		}
		if existing.Closed != u.Close || existing.State != u.State {
			all.set(u, existing.Message.ID)
		}
		return u.update(&g.Plan, post, existing), nil
	}
}

// continues reports whether post should edit the existing message.
func (u *UpsertKey) continues(existing *db.GetUpsertKeysRow, post *Post, now time.Time) bool {
	if existing == nil || existing.ChannelID != post.Channel.ID {
		return false
	}
	changedAt := cmp.Or(existing.Message.EditedAt, &existing.Message.CreatedAt)
	reopened := existing.Closed && !u.Close
	// A start in the future says only that the sender's clock is wrong.
	laterIncident := u.Since.After(changedAt.Add(clockSkew)) && u.Since.Before(now.Add(clockSkew))
	return !reopened && !laterIncident
}

func (u *UpsertKey) update(p *Plan, post *Post, existing *db.GetUpsertKeysRow) Posted {
	m := post.message(existing.Message)
	posted := Posted{Updated, m, m.ThreadID}
	if post.Title != "" {
		posted.Thread = cmp.Or(existing.ReplyThreadID, m.ThreadID)
	}
	if m.ContentMD == post.Content {
		return posted
	}
	p.edit(post, m)

	if u.State != existing.State {
		thread := m.ThreadID
		if u.ReplyTitle != "" {
			if thread = existing.ReplyThreadID; thread.IsZero() {
				thread = p.addThread(post, u.ReplyTitle, m.ID, titleSource{ID: m.ID, ContentMD: m.ContentMD})
			}
		}
		p.addMessage(post, ids.New(), thread)
	}
	return posted
}

// upserts is the [Participant] of [UpsertKey].
type upserts struct {
	owners, keys []ids.ID
	stored       map[Key]*db.GetUpsertKeysRow
	changed      db.SetUpsertKeysParams
}

func (all *upserts) set(u *UpsertKey, message ids.ID) {
	c := &all.changed
	c.OwnerIds, c.Keys, c.MessageIds = append(c.OwnerIds, u.Owner), append(c.Keys, u.Value), append(c.MessageIds, message)
	c.Closed, c.States = append(c.Closed, u.Close), append(c.States, u.State)
}

func (all *upserts) Load(ctx context.Context, q *db.Queries) error {
	rows, err := q.GetUpsertKeys(ctx, all.owners, all.keys)
	all.stored = byKey(rows, func(r *db.GetUpsertKeysRow) Key { return Key{r.OwnerID, r.Key} })
	return err
}

func (all *upserts) Store(ctx context.Context, q *db.Queries, _ time.Time) error {
	if len(all.changed.Keys) == 0 {
		return nil
	}
	return q.SetUpsertKeys(ctx, all.changed)
}
