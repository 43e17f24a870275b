package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
)

const (
	// pollEvery bounds the wait for a commit whose notification was lost.
	pollEvery = time.Second
	// notifyEvery is the least time between two notifications from one node. A NOTIFY in each write
	// would serialise all commits of the cluster, so they are sent apart and folded.
	notifyEvery = 5 * time.Millisecond
	// stalledAfter is how long the holder of the log's lock may keep the database waiting.
	stalledAfter = 5 * time.Second
)

// Run tells other nodes of this node's writes and listens for theirs, until ctx ends.
func (l *Log) Run(ctx context.Context) {
	node := rand.Text()
	var listener sync.WaitGroup
	defer listener.Wait()
	listener.Go(func() {
		for ctx.Err() == nil {
			err := l.listen(ctx, node)
			select {
			case <-ctx.Done():
			case <-time.After(pollEvery):
				l.Logger.DebugContext(ctx, "listening for other nodes again", "error", err)
			}
		}
	})

	for poll := time.Tick(pollEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-poll:
			l.signal.wake()
		case <-l.signal.outbox():
			notifyCtx, cancel := context.WithTimeout(ctx, pollEvery)
			_ = l.DB.NotifyLog(notifyCtx, node) // The other nodes' poll makes up for a failure.
			cancel()
			time.Sleep(notifyEvery)
		}
	}
}

// HasNodes reports whether any node is in [Log.Run] on conn's database.
func HasNodes(ctx context.Context, conn *pgx.Conn) (bool, error) {
	return db.New(conn).IsAnyoneElsePresent(ctx)
}

func (l *Log) listen(ctx context.Context, node string) error {
	conn, err := l.DB.Direct(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN bothy_log"); err != nil {
		return err
	}
	// The notification tells a node that took itself to be alone.
	q := db.New(conn)
	if err := errors.Join(q.MarkPresent(ctx), q.NotifyLog(ctx, node)); err != nil {
		return err
	}
	defer l.signal.alone.Store(false)
	for {
		if err := l.hear(ctx, conn, node); err != nil {
			return err
		}
		if err := l.lookAround(ctx, q); err != nil {
			return err
		}
	}
}

// hear passes on the notifications of other nodes for a while.
func (l *Log) hear(ctx context.Context, conn *pgx.Conn, node string) error {
	while, cancel := context.WithTimeout(ctx, pollEvery)
	defer cancel()
	for {
		n, err := conn.WaitForNotification(while)
		if err == nil && n.Payload != node {
			l.signal.alone.Store(false)
			l.signal.wake()
		}
		if while.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// lookAround notes whether there are other nodes, and ends the session of one that froze with the log's
// lock, halfway through sending or reading a statement. No timeout of PostgreSQL before 17 covers that.
// It runs on the listening connection because the pool may be full of writes that wait for that lock.
func (l *Log) lookAround(ctx context.Context, q *db.Queries) error {
	ctx, cancel := context.WithTimeout(ctx, stalledAfter)
	defer cancel()
	others, err := q.IsAnyoneElsePresent(ctx)
	if err != nil {
		return err
	}
	l.signal.alone.Store(!others)
	evicted, err := q.EvictStalledWriter(ctx, stalledAfter)
	if len(evicted) > 0 {
		l.Logger.WarnContext(ctx, "ended the session of a node that stalled in a write")
	}
	return err
}
