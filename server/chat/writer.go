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

// item is a post on its way. The id of its message is drawn up front, so that two attempts at its commit
// cannot both succeed.
type item struct {
	post      *Post
	messageID ids.ID
	abandoned <-chan struct{}
	// rank is for [roundRobin].
	rank int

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

// tally adds an item to the size of the queue, or with a sign of -1 takes it off.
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
	if len(waiting) > groupItems || w.waitingBytes.Load() > groupBytes {
		roundRobin(waiting)
	}
	keys, size := map[Key]bool{}, 0
	rest = slices.DeleteFunc(waiting, func(it *item) bool {
		switch {
		case closed(it.abandoned):
		case len(group) == groupItems, size >= groupBytes, !addKeys(keys, it.post),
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

// roundRobin reorders posts that do not fit one group, so that nobody waits behind another author's backlog: first
// comes the oldest post of each author, then the second oldest, and so on.
func roundRobin(waiting []*item) {
	ahead := map[ids.ID]int{}
	for _, it := range waiting {
		it.rank = ahead[it.post.Author.ID]
		ahead[it.post.Author.ID]++
	}
	slices.SortStableFunc(waiting, func(a, b *item) int { return a.rank - b.rank })
}

// addKeys adds the keys of post to a set, and reports whether none of them was there.
func addKeys(keys map[Key]bool, post *Post) bool {
	free := true
	for _, part := range post.Parts {
		if key := part.Key(); key != (Key{}) {
			free, keys[key] = free && !keys[key], true
		}
	}
	return free
}

// commit stores a group and answers each of its items.
func (w *writer) commit(items []*item) {
	err := w.store(items)
	if err != nil && len(items) > 1 && !postgres.IsUnavailable(err) && !errors.Is(err, authz.ErrStale) {
		// One of them is at fault, and must not fail the others.
		for _, it := range items {
			w.commit([]*item{it})
		}
		return
	}
	for _, it := range items {
		if err != nil {
			it.posted, it.err = Posted{}, err
		}
		close(it.done)
	}
}

// store commits items in one transaction, and tries once more if the connection fails.
func (w *writer) store(items []*item) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil { // Otherwise the writer would stay busy for ever.
			err = fmt.Errorf("panic while storing posts: %v", panicked)
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), w.limits.Timeout)
	defer cancel()

	g := &Group{}
	err = w.log.ReadThenWrite(ctx, items[0].post.Author.Rights,
		func(q *db.Queries) error { return g.prepare(ctx, q, items, w.log.Time) },
		func(q *db.Queries) error { return g.store(ctx, q) })
	if postgres.IsUnavailable(err) && ctx.Err() == nil {
		g, err = w.retry(ctx, g, items)
	}
	if err == nil {
		w.count(ctx, &g.Plan)
	}
	return err
}

// retry returns the first group if that has committed after all, and otherwise commits a second. It checks the
// rights only for the second: posts that are stored stand, whatever has become of the rights since.
func (w *writer) retry(ctx context.Context, first *Group, items []*item) (*Group, error) {
	g := first
	read := func(q *db.Queries) error {
		if committed, err := first.wasCommitted(ctx, q); committed || err != nil {
			return err
		}
		if err := q.LockLog(ctx, int64(items[0].post.Author.Rights)); err != nil {
			return err
		}
		g = &Group{}
		return g.prepare(ctx, q, items, w.log.Time)
	}
	err := w.log.ReadThenWrite(ctx, authz.AnyVersion, read, func(q *db.Queries) error {
		if g == first {
			return nil
		}
		return g.store(ctx, q)
	})
	return g, err
}

func (w *writer) count(ctx context.Context, p *Plan) {
	for _, m := range p.messages {
		w.created.Add(ctx, 1, w.origins[m.Origin])
	}
}
