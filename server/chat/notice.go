package chat

import (
	"cmp"
	"context"

	"example.com/bothy/gen/db"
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

// Notify posts notices in the transaction of the change that they report, so that there is exactly one of each.
// It takes the same few round trips for any number. An archived channel gets none.
func (s *Service) Notify(ctx context.Context, tx *eventlog.Tx, notices ...Notice) error {
	if len(notices) == 0 {
		return nil
	}
	var channelIDs, threadIDs []ids.ID
	for _, n := range notices {
		channelIDs, threadIDs = append(channelIDs, n.Channel), append(threadIDs, n.Thread)
	}
	channelRows, err := tx.GetChannels(ctx, channelIDs)
	if err != nil {
		return err
	}
	threadRows, err := tx.GetThreads(ctx, threadIDs)
	if err != nil {
		return err
	}
	channels := byKey(channelRows, func(c *db.Channel) ids.ID { return c.ID })
	threads := byKey(threadRows, func(t *db.GetThreadsRow) ids.ID { return t.Thread.ID })

	p := newPlan(tx.Now, len(notices))
	for _, n := range notices {
		if t := threads[n.Thread]; t == nil || t.Thread.ChannelID != n.Channel {
			n.Thread = ids.None
		}
		if channel := channels[n.Channel]; channel != nil && channel.ArchivedAt == nil {
			s.PlanNotice(&p, &ChannelInfo{Channel: *channel}, n)
		}
	}
	s.writer.count(ctx, &p)
	return p.storeIn(ctx, tx)
}

// PlanNotice adds a notice to a plan. Its thread, if it has one, must be in the channel.
func (s *Service) PlanNotice(p *Plan, channel *ChannelInfo, n Notice) {
	post := &Post{Author: authz.System, Channel: channel, Content: n.Content, Thread: cmp.Or(n.Thread, channel.MainThreadID)}
	if post.Thread.IsZero() {
		title := []rune(n.Title)
		post.Title = string(title[:min(len(title), s.limits.TitleChars)])
	}
	p.create(post, ids.New())
}
