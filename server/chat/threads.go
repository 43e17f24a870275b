package chat

import (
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
	place, err := s.Place(ctx, actor.Rights, t.Channel)
	if err != nil {
		return Posted{}, err
	}
	if err := s.checkThread(ctx, place, t); err != nil {
		return Posted{}, err
	}
	post := &Post{Author: actor, Place: place, Title: t.Title, Parent: t.Parent}
	if t.Parent.IsZero() {
		post.Thread = place.MainThreadID
	}
	if t.First != nil {
		return s.postDraft(ctx, post, *t.First, "/first_message")
	}

	posted := Posted{Thread: ids.New()}
	return posted, s.log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		p := plan{now: tx.Now}
		p.startThread(post, posted.Thread, t.Title, t.Parent)
		return explainParent(p.storeIn(ctx, tx))
	})
}

func (s *Service) checkThread(ctx context.Context, place *Place, t NewThread) error {
	if err := s.checkTitle(t.Title); err != nil {
		return err
	}
	switch {
	case !t.Parent.IsZero():
		parent, err := s.Message(ctx, t.Parent)
		if fault.Is(err, fault.NotFound) || err == nil && parent.ThreadID != place.MainThreadID {
			return fault.At("/parent_message_id", NotInChannel, "A thread grows from a message in the main thread of its text channel.")
		}
		return err
	case t.First != nil:
		return nil
	case place.Kind == db.ChannelKindForum:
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

// Thread returns one thread.
func (s *Service) Thread(ctx context.Context, id ids.ID) (eventlog.Thread, error) {
	row, err := postgres.Found(s.log.DB.GetThread(ctx, id))
	return threadOf(row), err
}

// Threads lists the threads of a channel, newest first, without its main thread.
func (s *Service) Threads(ctx context.Context, channel, before ids.ID, limit int32) ([]eventlog.Thread, error) {
	rows, err := s.log.DB.ListThreads(ctx, channel, before, limit)
	threads := make([]eventlog.Thread, len(rows))
	for i, row := range rows {
		threads[i] = threadOf(db.GetThreadRow(row))
	}
	return threads, err
}

func threadOf(row db.GetThreadRow) eventlog.Thread {
	return *eventlog.ThreadOf(row.Thread, row.LastSeq, row.ActiveAt)
}

// RenameThread changes the title of the actor's own thread, or of any thread for a manager.
func (s *Service) RenameThread(ctx context.Context, actor authz.Actor, id ids.ID, title string) (eventlog.Thread, error) {
	if err := s.checkTitle(title); err != nil {
		return eventlog.Thread{}, err
	}
	t, err := s.Thread(ctx, id)
	if err != nil {
		return t, err
	}
	place, err := s.Place(ctx, actor.Rights, t.ChannelID)
	if err == nil && t.CreatedBy != actor.ID {
		err = s.log.Authz.Check(ctx, actor, renameOthersTitle, place.Target())
	}
	if err != nil {
		return t, err
	}
	return s.changeThread(ctx, actor, place, eventtype.ThreadUpdated, id, func(tx *eventlog.Tx, t *eventlog.Thread) (bool, error) {
		changed := t.Title != title
		t.Title = title
		return changed, tx.RenameThread(ctx, id, title)
	})
}

// MoveThread moves a thread, whose channel the actor manages, to another that the actor must manage.
func (s *Service) MoveThread(ctx context.Context, actor authz.Actor, id, channel ids.ID) (eventlog.Thread, error) {
	place, err := s.Place(ctx, actor.Rights, channel)
	if err == nil {
		err = s.log.Authz.Check(ctx, actor, moveInto, place.Target())
	}
	if err != nil {
		return eventlog.Thread{}, err
	}
	return s.changeThread(ctx, actor, place, eventtype.ThreadMoved, id, func(tx *eventlog.Tx, t *eventlog.Thread) (bool, error) {
		if t.ChannelID == channel {
			return false, nil
		}
		t.ChannelID, t.ParentMessageID = channel, ids.None
		return true, tx.MoveThread(ctx, id, channel)
	})
}

func (s *Service) changeThread(ctx context.Context, actor authz.Actor, place *Place, event eventtype.Type, id ids.ID, change func(*eventlog.Tx, *eventlog.Thread) (bool, error)) (eventlog.Thread, error) {
	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (eventlog.Thread, error) {
		row, err := tx.GetThread(ctx, id)
		t := threadOf(row)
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
		e := place.Event(event, actor.ID, id)
		e.Thread = &t
		return t, tx.Emit(ctx, e)
	})
}
