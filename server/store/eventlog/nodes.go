package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/jobs"
	"example.com/bothy/server/store/postgres"
)

const (
	// pollEvery bounds the wait for a commit whose notification was lost.
	pollEvery = time.Second
	// notifyEvery is the least time between two notifications from one node. A NOTIFY in each write
	// would serialise all commits of the cluster, so they are sent apart and folded.
	notifyEvery = 5 * time.Millisecond
	// stalledAfter is how long the holder of the log's lock may keep the database waiting.
	stalledAfter = 2 * time.Second
	// A frozen node may have more sessions in line for the lock, and each would stall in turn. So for a while
	// after an eviction the holder is checked every stalledAgainAfter, and that long a pause is enough.
	stalledAgainAfter = 200 * time.Millisecond
	// checkTimeout bounds the queries of the listening connection.
	checkTimeout = 5 * time.Second
)

var errReadOnly = errors.New("the connection is read-only")

// Run tells other nodes of this node's writes and listens for theirs, until ctx ends.
func (l *Log) Run(ctx context.Context) {
	node := rand.Text()
	var listener sync.WaitGroup
	defer listener.Wait()
	listener.Go(func() {
		for ctx.Err() == nil {
			err := l.listen(ctx, node)
			if jobs.Sleep(ctx, pollEvery); ctx.Err() == nil {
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
		case <-l.signal.unsent:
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
	// A node that is alone sends no notifications. This one tells it that it no longer is.
	q := db.New(conn)
	if err := errors.Join(q.MarkPresent(ctx), q.NotifyLog(ctx, node)); err != nil {
		return err
	}
	defer l.signal.alone.Store(false)
	for evictedAt := (time.Time{}); !postgres.IsReadOnly(conn); {
		wait := pollEvery
		if time.Since(evictedAt) < stalledAfter {
			wait = stalledAgainAfter
		}
		if err := l.receive(ctx, conn, node, wait); err != nil {
			return err
		}
		evicted, err := l.checkNodes(ctx, q)
		if err != nil {
			return err
		}
		if evicted {
			evictedAt = time.Now()
			l.Logger.WarnContext(ctx, "ended the session of a node that stalled in a write")
		}
	}
	return errReadOnly
}

// receive passes on the notifications of other nodes for the given time.
func (l *Log) receive(ctx context.Context, conn *pgx.Conn, node string, wait time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		n, err := conn.WaitForNotification(waiting)
		if err == nil && n.Payload != node {
			l.signal.alone.Store(false)
			l.signal.wake()
		}
		if waiting.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// checkNodes notes whether there are other nodes, and ends the session of one that froze with the log's
// lock, also halfway through sending or reading a statement, which no timeout of PostgreSQL before 17
// covers. It runs on the listening connection because the pool may be busy.
func (l *Log) checkNodes(ctx context.Context, q *db.Queries) (evicted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	others, err := q.IsAnyoneElsePresent(ctx)
	if err != nil {
		return false, err
	}
	l.signal.alone.Store(!others)
	ended, err := q.EvictStalledWriter(ctx, stalledAfter, stalledAgainAfter)
	return len(ended) > 0, err
}
