package chat

import (
	"cmp"
	"context"
	"fmt"
	"unicode/utf8"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

var (
	moveInto          = authz.Rule{Action: "thread.move", Need: authz.NeedManage}
	renameOthersTitle = authz.Rule{Action: "thread.update", Need: authz.NeedManage}
	errMainThread     = fault.Conflicting(MainThread, "A main thread has no title and stays with its channel.")
)

// NewThread describes a thread to start.
type NewThread struct {
	Channel ids.ID
	Title   string
	// Parent is the message that the thread grows from. In a text channel without it, First is posted
	// to the main thread and takes that place.
	Parent ids.ID
	First  *Draft
}

// CreateThread starts a thread. The result has a message if the thread has a first one.
func (s *Service) CreateThread(ctx context.Context, actor authz.Actor, t NewThread) (Posted, error) {
	channel, err := s.ChannelInfo(ctx, actor.Rights, t.Channel)
	if err != nil {
		return Posted{}, err
	}
	if err := s.checkThread(channel, t); err != nil {
		return Posted{}, err
	}
	post := &Post{Author: actor, Channel: channel, Title: t.Title, Parent: t.Parent}
	if t.Parent.IsZero() {
		post.Thread = channel.MainThreadID
	}
	if t.First != nil {
		return s.postDraft(ctx, post, *t.First, "/first_message")
	}

	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (Posted, error) {
		parent := parents{ids: []ids.ID{t.Parent}}
		if err := parent.Load(ctx, tx.Queries); err != nil {
			return Posted{}, err
		}
		if err := post.setParent(parent.live[t.Parent]); err != nil {
			return Posted{}, err
		}
		p := Plan{Now: tx.Now}
		thread := p.addThread(post, t.Title, t.Parent, post.parent)
		return Posted{Thread: thread}, explainParent(p.storeIn(ctx, tx))
	})
}

func (s *Service) checkThread(channel *ChannelInfo, t NewThread) error {
	if err := s.checkTitle(t.Title); err != nil || !t.Parent.IsZero() || t.First != nil {
		return err
	}
	if channel.Kind == db.ChannelKindForum {
		return fault.At("/first_message", RequiredForForumPost, "A thread in a forum starts with a message.")
	}
	return fault.At("/parent_message_id", fault.Required, "Name the message that the thread grows from.")
}

func (s *Service) checkTitle(title string) error {
	if utf8.RuneCountInString(title) > s.limits.TitleChars {
		return fault.At("/title", fault.TooLong, fmt.Sprintf("Keep it within thread.title_max_chars (%d).", s.limits.TitleChars))
	}
	return nil
}

func explainParent(err error) error {
	if postgres.Violates(err, "threads_parent") {
		return fault.Conflicting(ThreadExists, "A thread has grown from this message already. Post there.")
	}
	return err
}

// Thread is a thread as it is now.
type Thread struct {
	eventlog.Thread
	// MessageCount leaves out the messages that have been deleted.
	MessageCount int64
}

func threadOf(row db.GetThreadsRow) Thread {
	return Thread{*eventlog.ThreadOf(row.Thread, row.LastSeq, row.ActiveAt), row.MessageCount}
}

// Thread returns one thread.
func (s *Service) Thread(ctx context.Context, id ids.ID) (Thread, error) {
	return getThread(ctx, s.log.DB.Queries, id)
}

func getThread(ctx context.Context, q *db.Queries, id ids.ID) (Thread, error) {
	rows, err := q.GetThreads(ctx, []ids.ID{id})
	if len(rows) == 0 {
		return Thread{}, cmp.Or(err, error(fault.ErrNotFound))
	}
	return threadOf(rows[0]), err
}

// Threads lists the threads of a channel, newest first, without its main thread.
func (s *Service) Threads(ctx context.Context, channelID, before ids.ID, limit int32) ([]Thread, error) {
	rows, err := s.log.DB.ListThreads(ctx, channelID, before, limit)
	threads := make([]Thread, len(rows))
	for i, row := range rows {
		threads[i] = threadOf(db.GetThreadsRow(row))
	}
	return threads, err
}

// RenameThread changes the title of the actor's own thread, or of any thread for a manager.
func (s *Service) RenameThread(ctx context.Context, actor authz.Actor, id ids.ID, title string) (Thread, error) {
	if err := s.checkTitle(title); err != nil {
		return Thread{}, err
	}
	t, err := s.Thread(ctx, id)
	if err != nil {
		return t, err
	}
	channel, err := s.ChannelInfo(ctx, actor.Rights, t.ChannelID)
	if err == nil && t.CreatedBy != actor.ID {
		err = s.log.Authz.Check(ctx, actor, renameOthersTitle, channel.Target())
	}
	if err != nil {
		return t, err
	}
	return s.changeThread(ctx, actor, channel, eventtype.ThreadUpdated, id, func(tx *eventlog.Tx, t *Thread) (bool, error) {
		if t.Title == title {
			return false, nil
		}
		candidates, err := tx.ListTitleSources(ctx, id)
		if err != nil {
			return false, err
		}
		t.Title = title
		return true, tx.RenameThread(ctx, title, sourceOf(title, candidates...), id)
	})
}

// MoveThread moves a thread, whose channel the actor manages, to another that the actor must manage.
func (s *Service) MoveThread(ctx context.Context, actor authz.Actor, id, channelID ids.ID) (Thread, error) {
	channel, err := s.ChannelInfo(ctx, actor.Rights, channelID)
	if err == nil {
		err = s.log.Authz.Check(ctx, actor, moveInto, channel.Target())
	}
	if err != nil {
		return Thread{}, err
	}
	return s.changeThread(ctx, actor, channel, eventtype.ThreadMoved, id, func(tx *eventlog.Tx, t *Thread) (bool, error) {
		if t.ChannelID == channelID {
			return false, nil
		}
		t.ChannelID, t.ParentMessageID = channelID, ids.None
		return true, tx.MoveThread(ctx, id, channelID)
	})
}

func (s *Service) changeThread(ctx context.Context, actor authz.Actor, channel *ChannelInfo, event eventtype.Type, id ids.ID, change func(*eventlog.Tx, *Thread) (bool, error)) (Thread, error) {
	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (Thread, error) {
		t, err := getThread(ctx, tx.Queries, id)
		if err != nil {
			return t, err
		}
		if t.Kind == db.ThreadKindMain {
			return t, errMainThread
		}
		changed, err := change(tx, &t)
		if err != nil || !changed {
			return t, err
		}
		e := channel.Event(event, actor.ID, id)
		e.Thread = &t.Thread
		return t, tx.Emit(ctx, e)
	})
}

// threadEvents returns an event for each of the threads as it is now, in its own channel.
func threadEvents(ctx context.Context, tx *eventlog.Tx, t eventtype.Type, threads []ids.ID) ([]eventlog.Event, error) {
	rows, err := tx.GetThreads(ctx, threads)
	events := make([]eventlog.Event, len(rows))
	for i, row := range rows {
		events[i] = eventlog.Event{Type: t, SpaceID: row.SpaceID, ChannelID: row.Thread.ChannelID, ThreadID: row.Thread.ID}
		events[i].Thread = new(threadOf(row).Thread)
	}
	return events, err
}
