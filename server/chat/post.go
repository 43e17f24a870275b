package chat

import (
	"context"
	"crypto/sha256"
	"strings"
	"time"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// Post is a message that has been checked and authorized on the rights of its author.
type Post struct {
	Author   authz.Actor
	Place    *Place
	Content  string
	Mentions []ids.ID

	// Thread takes the message. With a Title too, a new thread grows from the message. With a Title
	// alone, the message opens a new thread, which grows from Parent if that is set.
	Thread ids.ID
	Title  string
	Parent ids.ID

	ClientMsgID ids.ID
	Receipt     *Receipt
	Slot        *Slot

	// Then runs in the transaction that stores the post, unless the post is a replay.
	Then []func(context.Context, *eventlog.Tx, *Posted) error
}

// Key is a value that its owner chose.
type Key struct{ Owner, Value ids.ID }

// Receipt makes a post happen once. The same key again is a replay if the hash is the same too, and
// is refused otherwise.
type Receipt struct {
	Key
	Hash [sha256.Size]byte
}

// Once gives p a client_msg_id, and a receipt over the parts of the request as they were sent.
func (p *Post) Once(clientMsgID ids.ID, request ...string) {
	p.ClientMsgID = clientMsgID
	// No part can hold a NUL, so the parts cannot run into each other.
	p.Receipt = &Receipt{Key{p.Author.ID, clientMsgID}, sha256.Sum256([]byte(strings.Join(request, "\x00")))}
}

// Slot makes a post edit the message that was last posted with the same key, if that is still there.
type Slot struct {
	Key
	// Close ends the story: the next post that does not close starts a new message.
	Close bool
	// Since is when the story began. A message that was last changed well before belongs to an earlier one,
	// whose end never arrived.
	Since time.Time
	// Reply also posts each change as a reply: beside the message, or with a ReplyTitle in a thread
	// that grows from it.
	Reply      bool
	ReplyTitle string
}

// Outcome says what a post did.
type Outcome int8

// The outcomes.
const (
	Created Outcome = iota
	// Updated means that the message in the post's slot now has its text.
	Updated
	// Replayed means that nothing was written. Of the message, only the id is known.
	Replayed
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
func (s *Service) Post(ctx context.Context, p *Post) (Posted, error) {
	if rider := eventlog.TxHook(ctx); rider != nil {
		p.Then = append(p.Then, func(ctx context.Context, tx *eventlog.Tx, _ *Posted) error { return rider(ctx, tx) })
	}
	return s.writer.submit(ctx, p)
}
