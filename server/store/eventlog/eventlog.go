// Package eventlog orders every change. It is the unit of work that all writes run in, the log of
// events that they leave, and the reading of that log as lists and streams.
//
// A write locks the log first and holds the lock until it commits. So seq rises in commit order, a
// reader never meets a smaller seq later, and writes cannot deadlock with each other.
package eventlog

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/postgres"
)

// staleRights is what the SQL function refuse_stale_rights raises.
const staleRights postgres.Code = "BY001"

// concurrentWrites is how many calls of [Log.Write] a node lets compete for the lock. The others wait in
// the node, so however many there are, a post finds few ahead of it and the pool stays free for reads.
const concurrentWrites = 2

// Log is the event log of one database.
type Log struct {
	DB     *postgres.DB
	Now    func() time.Time
	Logger *slog.Logger
	// Rights and Authz are needed only to read the log.
	Rights *authz.VersionTracker
	Authz  *authz.Authorizer

	writes *semaphore.Weighted
	// bulk lets one bulk change at a time run a batch and its pause.
	bulk   *semaphore.Weighted
	signal signal
	tail   tail
}

// New returns the log of a database.
func New(database *postgres.DB, now func() time.Time, logger *slog.Logger) *Log {
	return &Log{
		DB: database, Now: now, Logger: logger,
		writes: semaphore.NewWeighted(concurrentWrites), bulk: semaphore.NewWeighted(1),
		signal: signal{unsent: make(chan struct{}, 1)},
	}
}

// Tx is a transaction that holds the log's lock. Every post waits for it, so do no hashing and no
// outside I/O in it, use no other connection, and change an unbounded number of rows only with [Log.InBatches].
type Tx struct {
	*db.Queries
	// Conn is the transaction itself, for [postgres.Pipeline].
	Conn  pgx.Tx
	Actor authz.Actor
	// Now is the time of everything that the transaction writes.
	Now time.Time
}

// Step is a part of a transaction.
type Step func(context.Context, *Tx) error

// Emit appends events that the transaction's actor caused.
func (tx *Tx) Emit(ctx context.Context, events ...Event) error {
	for i := range events {
		events[i].ActorID = tx.Actor.ID
	}
	return Append(ctx, tx.Queries, tx.Now, events)
}

// Audit records what the transaction's actor did.
func (tx *Tx) Audit(ctx context.Context, action audit.Action, target ids.ID, details ...audit.Detail) error {
	return audit.Record(ctx, tx.Queries, audit.Entry{At: tx.Now, Actor: tx.Actor.ID, Action: action, Target: target, Details: details})
}

// Write runs fn and commits it. It fails with [authz.ErrStale] if the rights have changed since actor
// was authenticated, so whatever was decided before the call still holds inside it.
func (l *Log) Write(ctx context.Context, actor authz.Actor, fn func(*Tx) error) error {
	if err := l.writes.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.writes.Release(1)
	return l.finish(l.DB.Transact(ctx, func(conn pgx.Tx) error {
		tx := &Tx{Queries: db.New(conn), Conn: conn, Actor: actor}
		if err := tx.LockLog(ctx, int64(actor.Rights)); err != nil {
			return err
		}
		tx.Now = l.Time()
		if hook, ok := ctx.Value(txHookKey{}).(Step); ok {
			if err := hook(ctx, tx); err != nil {
				return err
			}
		}
		return fn(tx)
	}))
}

// Change is [Log.Write] with a result.
func Change[T any](ctx context.Context, l *Log, actor authz.Actor, fn func(*Tx) (T, error)) (result T, err error) {
	err = l.Write(ctx, actor, func(tx *Tx) error {
		result, err = fn(tx)
		return err
	})
	return result, err
}

// ReadThenWrite is [Log.Write] for the one goroutine that commits posts: it waits behind no other write in
// this node, and takes the fewest round trips. See [postgres.DB.ReadThenWrite].
func (l *Log) ReadThenWrite(ctx context.Context, rights authz.Version, read, write func(*db.Queries) error) error {
	return l.finish(l.DB.ReadThenWrite(ctx, func(q *db.Queries) error {
		if err := q.LockLog(ctx, int64(rights)); err != nil {
			return err
		}
		return read(q)
	}, write))
}

func (l *Log) finish(err error) error {
	if postgres.HasCode(err, staleRights) {
		return authz.ErrStale
	}
	if err == nil {
		l.signal.committed()
	}
	return err
}

// Time returns the time as the database will keep it.
func (l *Log) Time() time.Time { return l.Now().Truncate(time.Microsecond) }

type txHookKey struct{}

// WithTxHook returns a context in which [Log.Write] first runs hook, in the same transaction.
func WithTxHook(ctx context.Context, hook Step) context.Context {
	return context.WithValue(ctx, txHookKey{}, hook)
}

// TxHook returns what [WithTxHook] has put into ctx, or nil.
func TxHook(ctx context.Context) Step {
	hook, _ := ctx.Value(txHookKey{}).(Step)
	return hook
}

// Expire removes the events from before a time. It holds the lock like any write, because deleting text changes old events.
func (l *Log) Expire(ctx context.Context, before time.Time) error {
	return l.Drain(ctx, authz.System, func(tx *Tx, limit int32) (int64, error) { return tx.ExpireEvents(ctx, before, limit) })
}
