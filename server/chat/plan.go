package chat

import (
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// Plan is the threads, messages and events that one commit writes. Working it out touches no database.
type Plan struct {
	// Now is the time of all of it.
	Now time.Time

	threads  []db.Thread
	messages []*eventlog.Message
	edits    []*eventlog.Message
	events   []eventlog.Event
}

func newPlan(now time.Time, posts int) Plan {
	return Plan{Now: now, events: make([]eventlog.Event, 0, posts)}
}

// Emit adds events, after those that are planned already.
func (p *Plan) Emit(events ...eventlog.Event) { p.events = append(p.events, events...) }

// create adds the message of a post, and the thread that its title starts.
func (p *Plan) create(post *Post, id ids.ID) Posted {
	own := titleSource{ID: id, ContentMD: post.Content}
	switch {
	case post.Title == "":
		return Posted{Message: p.addMessage(post, id, post.Thread), Thread: post.Thread}
	case !post.Thread.IsZero():
		m := p.addMessage(post, id, post.Thread)
		return Posted{Message: m, Thread: p.addThread(post, post.Title, id, own)}
	}
	thread := p.addThread(post, post.Title, post.Parent, post.parent, own)
	return Posted{Message: p.addMessage(post, id, thread), Thread: thread}
}

func (p *Plan) addMessage(post *Post, id, thread ids.ID) *eventlog.Message {
	m := post.message(db.Message{
		ID: id, ThreadID: thread, AuthorID: post.Author.ID, ClientMsgID: post.ClientMsgID, CreatedAt: p.Now,
		Origin: originOf(post.Author), Version: 1, MentionIds: post.Mentions, ContentMD: post.Content,
	})
	p.messages = append(p.messages, m)
	p.emitMessage(eventtype.MessageCreated, post.Channel, m)
	return m
}

// edit gives m the text of post.
func (p *Plan) edit(post *Post, m *eventlog.Message) {
	m.ContentMD, m.MentionIds, m.Version, m.EditedAt = post.Content, post.Mentions, m.Version+1, new(p.Now)
	p.edits = append(p.edits, m)
	p.emitMessage(eventtype.MessageUpdated, post.Channel, m)
}

func (p *Plan) emitMessage(t eventtype.Type, channel *ChannelInfo, m *eventlog.Message) {
	e := channel.Event(t, m.AuthorID, m.ThreadID)
	e.Message = m
	p.Emit(e)
}

func (p *Plan) addThread(post *Post, title string, parent ids.ID, sources ...titleSource) ids.ID {
	t := db.Thread{
		ID: ids.New(), ChannelID: post.Channel.ID, Kind: db.ThreadKindTopic, Title: title, ParentMessageID: parent,
		CreatedBy: post.Author.ID, CreatedAt: p.Now, TitleSourceID: sourceOf(title, sources...),
	}
	e := post.Channel.Event(eventtype.ThreadCreated, post.Author.ID, t.ID)
	e.Thread = eventlog.ThreadOf(t, 0, p.Now)
	p.threads = append(p.threads, t)
	p.Emit(e)
	return t.ID
}

// message returns a row as a message of the post's author in the post's channel.
func (post *Post) message(row db.Message) *eventlog.Message {
	a := &post.Author
	return &eventlog.Message{
		Message: row, ChannelID: post.Channel.ID,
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
