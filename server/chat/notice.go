package chat

import (
	"context"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// Notice is something that Bothy itself has to say.
type Notice struct {
	Channel ids.ID
	// Thread takes the notice if it is set and still in the channel.
	Thread ids.ID
	// Title is used in a forum, where the notice needs a thread of its own.
	Title   string
	Content string
}

// Notify posts a notice in the transaction of the change that it reports, so that there is exactly one.
// An archived channel gets none.
func (s *Service) Notify(ctx context.Context, tx *eventlog.Tx, n Notice) error {
	place, err := loadPlace(ctx, tx.Queries, n.Channel)
	if err != nil || place.ArchivedAt != nil {
		return err
	}
	post := &Post{Author: authz.System, Place: place, Content: n.Content, Thread: place.MainThreadID}
	if !n.Thread.IsZero() {
		channel, err := tx.GetThreadChannel(ctx, n.Thread)
		if err != nil {
			return err
		}
		if channel == n.Channel {
			post.Thread = n.Thread
		}
	}
	if post.Thread.IsZero() {
		title := []rune(n.Title)
		post.Title = string(title[:min(len(title), s.limits.TitleChars)])
	}
	p := plan{now: tx.Now}
	p.create(post, ids.New(), ids.New())
	s.writer.count(ctx, &p)
	return p.storeIn(ctx, tx)
}
