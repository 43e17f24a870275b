package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/groupcommit"
	"example.com/bothy/server/store/postgres"
)

// A group ends at whichever of these comes first, so that no commit holds the log's lock for long.
const (
	groupItems = 512
	groupBytes = 1 << 20
)

var errQueueFull = fault.Busy("Too many messages are waiting to be stored. Try again shortly.", nil)

// QueueLimits bounds the posts that wait for a commit.
type QueueLimits struct {
	Items, Bytes int
	// Timeout is how long one commit may take.
	Timeout time.Duration
}

// writer commits posts in groups.
type writer struct {
	log     *eventlog.Log
	limits  QueueLimits
	created metric.Int64Counter
	origins map[db.MessageOrigin]metric.AddOption

	queue groupcommit.Queue[*item]
	// How many posts wait, and the bytes of their text.
	waiting, waitingBytes atomic.Int64
}

// item is a post on its way. Its ids are drawn up front, so that it can be found again if the answer to
// its commit is lost.
type item struct {
	post                *Post
	messageID, threadID ids.ID
	abandoned           <-chan struct{}

	posted Posted
	err    error
	done   chan struct{}
}

func newWriter(log *eventlog.Log, limits QueueLimits, meter metric.Meter) (*writer, error) {
	created, err := meter.Int64Counter("bothy.message.created", metric.WithDescription("Messages stored."))
	w := &writer{log: log, limits: limits, created: created, origins: map[db.MessageOrigin]metric.AddOption{}}
	w.queue.Pick, w.queue.Commit = w.pick, w.commit
	for _, o := range []db.MessageOrigin{db.MessageOriginHuman, db.MessageOriginApp, db.MessageOriginAgent, db.MessageOriginSystem} {
		w.origins[o] = metric.WithAttributeSet(attribute.NewSet(attribute.String("bothy.message.origin", string(o))))
	}
	return w, err
}

func (w *writer) submit(ctx context.Context, post *Post) (Posted, error) {
	it := &item{post: post, messageID: ids.New(), abandoned: ctx.Done(), done: make(chan struct{})}
	if post.Title != "" || post.Slot != nil {
		it.threadID = ids.New()
	}

	if items, bytes := w.tally(it, +1); items > int64(w.limits.Items) || bytes > int64(w.limits.Bytes) {
		w.tally(it, -1)
		return Posted{}, errQueueFull
	}
	w.queue.Add(it)
	select {
	case <-it.done:
	case <-ctx.Done():
	}
	if !closed(it.done) {
		return Posted{}, ctx.Err()
	}
	return it.posted, it.err
}

// tally counts an item into the queue or out of it.
func (w *writer) tally(it *item, sign int64) (items, bytes int64) {
	return w.waiting.Add(sign), w.waitingBytes.Add(sign * int64(len(it.post.Content)))
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// pick makes up the next group. A group is decided on one version of the rights and holds each key once,
// so posts with the same key are settled in turn.
func (w *writer) pick(waiting []*item) (group, rest []*item) {
	keys, size := map[Key]bool{}, 0
	rest = slices.DeleteFunc(waiting, func(it *item) bool {
		switch {
		case closed(it.abandoned):
		case len(group) == groupItems, size >= groupBytes, !claim(keys, it.post),
			len(group) > 0 && it.post.Author.Rights != group[0].post.Author.Rights:
			return false
		default:
			group, size = append(group, it), size+len(it.post.Content)
		}
		w.tally(it, -1)
		return true
	})
	return group, rest
}

// claim adds the keys of post to a set, and reports whether none of them was there.
func claim(keys map[Key]bool, post *Post) bool {
	free := true
	add := func(k Key) { free, keys[k] = free && !keys[k], true }
	if post.Receipt != nil {
		add(post.Receipt.Key)
	}
	if post.Slot != nil {
		add(post.Slot.Key)
	}
	return free
}

// commit stores a group and answers each of its items.
func (w *writer) commit(group []*item) {
	ctx, cancel := context.WithTimeout(context.Background(), w.limits.Timeout)
	defer cancel()

	err := w.attempt(ctx, group, false)
	if postgres.IsUnavailable(err) && ctx.Err() == nil {
		err = w.attempt(ctx, group, true)
	}
	if err != nil && len(group) > 1 && !postgres.IsUnavailable(err) && !errors.Is(err, authz.ErrStale) {
		// One of them is at fault, and must not fail its neighbours.
		for _, it := range group {
			w.commit([]*item{it})
		}
		return
	}
	for _, it := range group {
		if err != nil {
			it.posted, it.err = Posted{}, err
		}
		close(it.done)
	}
}

// attempt stores a group in one transaction.
func (w *writer) attempt(ctx context.Context, group []*item, lostAttempt bool) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil { // Otherwise the writer would stay busy for ever.
			err = fmt.Errorf("panic while storing posts: %v", panicked)
		}
	}()
	var p plan
	var before past
	decide := func(q *db.Queries) (err error) {
		if before, err = loadPast(ctx, q, group, lostAttempt); err != nil {
			return err
		}
		p = plan{now: w.log.Time(), events: make([]eventlog.Event, 0, len(group))}
		for _, it := range group {
			it.posted, it.err = p.add(it, before)
		}
		return nil
	}

	rights := group[0].post.Author.Rights
	if !lostAttempt && !slices.ContainsFunc(group, hasFollowUp) {
		err = w.log.ReadThenWrite(ctx, rights, decide, func(q *db.Queries) error { return p.store(ctx, q) })
	} else {
		actor := authz.Actor{Rights: rights}
		if lostAttempt { // If that one committed, its posts stand whatever has become of the rights since.
			actor.Rights = 0
		}
		err = w.log.Write(ctx, actor, func(tx *eventlog.Tx) error {
			err := decide(tx.Queries)
			if err == nil && lostAttempt && len(before.stored) == 0 {
				err = tx.LockLog(ctx, int64(rights)) // It did not commit, so the rights have to hold after all.
			}
			if err != nil {
				return err
			}
			tx.Now = p.now // What follows up on a post bears its time.
			if err := p.storeIn(ctx, tx); err != nil {
				return err
			}
			return followUp(ctx, tx, group, before)
		})
	}
	if err == nil {
		w.count(ctx, &p)
	}
	return err
}

func hasFollowUp(it *item) bool { return len(it.post.Then) > 0 }

func followUp(ctx context.Context, tx *eventlog.Tx, group []*item, before past) error {
	for _, it := range group {
		if _, done := before.stored[it.messageID]; done || it.err != nil || it.posted.Outcome == Replayed {
			continue
		}
		tx.Actor = it.post.Author
		for _, then := range it.post.Then {
			if err := then(ctx, tx, &it.posted); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) count(ctx context.Context, p *plan) {
	for _, m := range p.messages {
		w.created.Add(ctx, 1, w.origins[m.Origin])
	}
}
