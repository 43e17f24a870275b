package postgres

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/bothy/gen/db"
)

const (
	// readOnlyLifetime is how long a read-only connection is used. It would stay so after a failover has ended,
	// or stay with the former primary, so it is replaced. Until then it serves reads.
	readOnlyLifetime = time.Second
	// connectedAt is the key of a connection's start in its custom data.
	connectedAt = "bothy.connected_at"
)

// The reasons why [DB.CheckWritable] fails. They may be shown to anyone.
var (
	ErrReadOnly    = errors.New("the database is read-only")
	ErrFull        = errors.New("the database is out of disk space or memory")
	ErrUnreachable = errors.New("the database does not answer")
)

// IsReadOnly reports whether conn cannot write. PostgreSQL reports both settings unasked, so this costs no query.
func IsReadOnly(conn *pgx.Conn) bool {
	status := conn.PgConn().ParameterStatus
	return status("default_transaction_read_only") == "on" || status("in_hot_standby") == "on"
}

func isOutdated(conn *pgx.Conn) bool {
	if !IsReadOnly(conn) {
		return false
	}
	since, _ := conn.PgConn().CustomData()[connectedAt].(time.Time)
	return time.Since(since) > readOnlyLifetime
}

// CheckWritable reports whether a post could be stored now: it takes new space on the disk, then the log's
// lock, and commits. The error is one of [ErrReadOnly], [ErrFull] and [ErrUnreachable].
func (d *DB) CheckWritable(ctx context.Context) error {
	err := Pipeline(ctx, d.Pool, func(q *db.Queries) error {
		return errors.Join(q.ShrinkWorkMem(ctx), q.SpillToDisk(ctx), q.LockLog(ctx, 0))
	})
	failure, _ := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case HasCode(err, readOnlyTransaction):
		return ErrReadOnly
	case failure != nil && strings.HasPrefix(failure.Code, insufficientResources) && Code(failure.Code) != tooManyConnections:
		return ErrFull
	}
	return ErrUnreachable
}
