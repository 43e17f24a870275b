package chat

import (
	"context"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// Post is a message that has been checked and authorized on the rights of its author.
type Post struct {
	Author      authz.Actor
	Channel     *ChannelInfo
	Content     string
	Mentions    []ids.ID
	ClientMsgID ids.ID

	// Thread takes the message. With a Title too, a new thread grows from the message. With a Title
	// alone, the message opens a new thread, which grows from Parent if that is set.
	Thread ids.ID
	Title  string
	Parent ids.ID

	// Parts are planned in this order, each around the later ones. So a [Receipt] comes first: a replay
	// skips the rest.
	Parts []Part

	// parent is Parent with its text, as read under the log's lock.
	parent titleSource
}

// Outcome says what a post did.
type Outcome int8

// The outcomes.
const (
	Created Outcome = iota
	// Updated means that the message under the post's [UpsertKey] now has its text.
	Updated
	// Replayed means that nothing was written. Of the message, only the id is known.
	Replayed
	// Dropped means that one of the post's parts took it, and there is no message.
	Dropped
)

// Posted is the result of a post.
type Posted struct {
	Outcome Outcome
	Message *eventlog.Message
	// Thread is the thread that the post's title started, or else that of the message.
	Thread ids.ID
}

// Post stores p and returns once it is on disk. It fails with [authz.ErrStale] if the rights of its
// author no longer hold.
func (s *Service) Post(ctx context.Context, p *Post) (Posted, error) { return s.writer.submit(ctx, p) }
