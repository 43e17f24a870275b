package eventlog

import (
	"context"
	"crypto/rand"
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

// signal wakes those who wait for the log to move.
type signal struct {
	mu      sync.Mutex
	changed chan struct{}
	// unsent holds a value while other nodes have not been told of a commit.
	unsent chan struct{}
}

// Changed returns a channel that is closed after the next write on any node, and at the latest after
// a second. Take it before reading, so that nothing can slip in between.
func (l *Log) Changed() <-chan struct{} {
	s := &l.signal
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *signal) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (s *signal) committed() {
	s.wake()
	select {
	case s.outbox() <- struct{}{}:
	default:
	}
}

func (s *signal) outbox() chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unsent == nil {
		s.unsent = make(chan struct{}, 1)
	}
	return s.unsent
}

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
	return db.New(conn).IsAnyonePresent(ctx)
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
	if err := db.New(conn).MarkPresent(ctx); err != nil {
		return err
	}
	for {
		if err := l.hear(ctx, conn, node); err != nil {
			return err
		}
		if err := l.evictStalled(ctx, conn); err != nil {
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

// evictStalled ends the session of a node that froze with the log's lock, halfway through sending or
// reading a statement. No timeout of PostgreSQL before 17 covers that. It runs on the listening
// connection because the pool may be full of writes that wait for that lock.
func (l *Log) evictStalled(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, stalledAfter)
	defer cancel()
	evicted, err := db.New(conn).EvictStalledWriter(ctx, stalledAfter)
	if len(evicted) > 0 {
		l.Logger.WarnContext(ctx, "ended the session of a node that stalled in a write")
	}
	return err
}
