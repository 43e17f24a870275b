package chat

import (
	"bytes"
	"cmp"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

var errKeyReused = fault.New(fault.IdempotencyKeyReuse,
	"This client_msg_id, Idempotency-Key or delivery id was used for other content. Use a new one for each message.")

// plan is the rows that a group of posts writes. Working it out touches no database.
type plan struct {
	now time.Time

	threads  []db.Thread
	messages []*eventlog.Message
	edits    []*eventlog.Message
	receipts []db.PostReceipt
	slots    []db.MessageSlot
	events   []eventlog.Event
}

// add works out what one post does. No other post of the plan may share a key with it.
func (p *plan) add(it *item, before past) (Posted, error) {
	post := it.post
	if m, ok := before.stored[it.messageID]; ok {
		posted := Posted{Message: compose(post, *m), Thread: m.ThreadID}
		if post.Title != "" {
			posted.Thread = it.threadID
		}
		return posted, nil
	}
	if post.Receipt != nil {
		if r, ok := before.receipts[post.Receipt.Key]; ok {
			if !bytes.Equal(r.RequestHash, post.Receipt.Hash[:]) {
				return Posted{}, errKeyReused
			}
			return Posted{Replayed, &eventlog.Message{Message: db.Message{ID: r.MessageID}}, r.ThreadID}, nil
		}
	}

	var posted Posted
	held := before.held(post, p.now)
	if held != nil {
		posted = p.update(post, held, it.threadID)
	} else {
		posted = p.create(post, it.messageID, it.threadID)
	}
	if s := post.Slot; s != nil && (held == nil || held.Closed != s.Close) {
		p.slots = append(p.slots, db.MessageSlot{OwnerID: s.Owner, Key: s.Value, MessageID: posted.Message.ID, Closed: s.Close})
	}
	if r := post.Receipt; r != nil {
		p.receipts = append(p.receipts, db.PostReceipt{
			OwnerID: r.Owner, Key: r.Value, MessageID: posted.Message.ID, ThreadID: posted.Thread, RequestHash: r.Hash[:],
		})
	}
	return posted, nil
}

// create adds the message of a post, and the thread that its title starts.
func (p *plan) create(post *Post, messageID, newThread ids.ID) Posted {
	switch {
	case post.Title == "":
		return Posted{Message: p.message(post, messageID, post.Thread), Thread: post.Thread}
	case post.Thread.IsZero():
		p.startThread(post, newThread, post.Title, post.Parent)
		return Posted{Message: p.message(post, messageID, newThread), Thread: newThread}
	}
	m := p.message(post, messageID, post.Thread)
	p.startThread(post, newThread, post.Title, messageID)
	return Posted{Message: m, Thread: newThread}
}

// update gives the message in a slot the text of a post.
func (p *plan) update(post *Post, held *db.GetSlotsRow, newThread ids.ID) Posted {
	m := compose(post, held.Message)
	posted := Posted{Updated, m, m.ThreadID}
	if post.Title != "" {
		posted.Thread = cmp.Or(held.GrownThreadID, m.ThreadID)
	}
	if m.ContentMD == post.Content {
		return posted
	}
	p.edit(post, m)

	if slot := post.Slot; slot.Reply {
		thread := m.ThreadID
		if slot.ReplyTitle != "" {
			thread = cmp.Or(held.GrownThreadID, newThread)
			if thread == newThread {
				p.startThread(post, thread, slot.ReplyTitle, m.ID)
			}
		}
		p.message(post, ids.New(), thread)
	}
	return posted
}

func (p *plan) message(post *Post, id, thread ids.ID) *eventlog.Message {
	m := compose(post, db.Message{
		ID: id, ThreadID: thread, AuthorID: post.Author.ID, ClientMsgID: post.ClientMsgID, CreatedAt: p.now,
		Origin: originOf(post.Author), Version: 1, MentionIds: post.Mentions, ContentMD: post.Content,
	})
	p.messages = append(p.messages, m)
	p.tell(eventtype.MessageCreated, post.Place, m)
	return m
}

func (p *plan) edit(post *Post, m *eventlog.Message) {
	m.ContentMD, m.MentionIds, m.Version, m.EditedAt = post.Content, post.Mentions, m.Version+1, new(p.now)
	p.edits = append(p.edits, m)
	p.tell(eventtype.MessageUpdated, post.Place, m)
}

func (p *plan) tell(t eventtype.Type, place *Place, m *eventlog.Message) {
	e := place.Event(t, m.AuthorID, m.ThreadID)
	e.Message = m
	p.events = append(p.events, e)
}

func (p *plan) startThread(post *Post, id ids.ID, title string, parent ids.ID) {
	t := db.Thread{
		ID: id, ChannelID: post.Place.ID, Kind: db.ThreadKindTopic, Title: title, ParentMessageID: parent,
		CreatedBy: post.Author.ID, CreatedAt: p.now,
	}
	e := post.Place.Event(eventtype.ThreadCreated, post.Author.ID, id)
	e.Thread = eventlog.ThreadOf(t, 0, p.now)
	p.threads, p.events = append(p.threads, t), append(p.events, e)
}

// compose returns a message of post's author in post's channel.
func compose(post *Post, m db.Message) *eventlog.Message {
	a := &post.Author
	return &eventlog.Message{
		Message: m, ChannelID: post.Place.ID,
		Author: db.Principal{ID: a.ID, Kind: a.Kind, Handle: a.Handle, DisplayName: a.DisplayName},
	}
}

func originOf(author authz.Actor) db.MessageOrigin {
	switch {
	case author.ID == authz.System.ID:
		return db.MessageOriginSystem
	case author.Kind == db.PrincipalKindUser:
		return db.MessageOriginHuman
	case author.Kind == db.PrincipalKindAgent:
		return db.MessageOriginAgent
	}
	return db.MessageOriginApp
}
