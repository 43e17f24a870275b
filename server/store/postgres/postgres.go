// Package postgres connects to the database and runs transactions. The queries belong to the domains.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/secret"
)

// sessionSettings holds for every connection.
//
//   - A statement after the log's lock must see what was committed while it waited.
//   - The timeouts keep a frozen node from holding the log's lock for long.
//   - Planning a post would cost more than running it, so plans are generic. A generic plan outlives the
//     empty table that it was made for, so it must find rows by an index and never read a whole table.
//   - An acknowledged post is on disk, whatever the database's default.
const sessionSettings = `
	SET default_transaction_isolation = 'read committed';
	SET lock_timeout = '8s';
	SET idle_in_transaction_session_timeout = '5s';
	SET plan_cache_mode = force_generic_plan;
	SET enable_seqscan = off;
	SET enable_hashjoin = off;
	SET enable_mergejoin = off;
	SET enable_material = off;
	SET jit = off;
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

// Options configures [Open].
type Options struct {
	URL secret.Text
	// DirectURL bypasses a connection pooler, for LISTEN.
	DirectURL      secret.Text
	MaxConnections int
	// TxRetries is how often a transaction that deadlocked is run again.
	TxRetries int
}

// DB is a pool of connections. Its queries each run in a transaction of their own.
type DB struct {
	*db.Queries
	Pool *pgxpool.Pool

	// reserved is the one connection of [DB.ReadThenWrite], so that a post never waits for the pool.
	reserved  *pgxpool.Pool
	direct    *pgx.ConnConfig
	txRetries int
}

// Open connects to a database that has been migrated.
func Open(ctx context.Context, opts Options) (*DB, error) {
	cfg, err := pgxpool.ParseConfig(opts.URL.Reveal())
	if err != nil {
		return nil, fmt.Errorf("database.url: %w", err)
	}
	direct, err := pgxpool.ParseConfig(opts.DirectURL.Reveal())
	if err != nil {
		return nil, fmt.Errorf("database.listen_url: %w", err)
	}
	cfg.MaxConns = int32(max(1, opts.MaxConnections-1))
	cfg.MaxConnIdleTime = 5 * time.Minute
	cfg.ConnConfig.ConnectTimeout = 5 * time.Second
	cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		conn.PgConn().CustomData()[connectedAt] = time.Now()
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	cfg.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) { return !isOutdated(conn), nil }
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("connect to the database: %w", err)
	}

	var encoding string
	if err := pool.QueryRow(ctx, "SHOW server_encoding").Scan(&encoding); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	if encoding != "UTF8" {
		pool.Close()
		return nil, errors.New("database.url names a database in " + encoding + ": create it with ENCODING 'UTF8'")
	}
	cfg = cfg.Copy()
	cfg.MaxConns, cfg.MinConns, cfg.MinIdleConns = 1, 0, 0
	reserved, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	return &DB{Queries: db.New(pool), Pool: pool, reserved: reserved, direct: direct.ConnConfig, txRetries: opts.TxRetries}, nil
}

// Close waits for the connections that are in use and closes them all.
func (d *DB) Close() {
	d.Pool.Close()
	d.reserved.Close()
}

// Direct opens a connection of the caller's own, past the pool and any pooler.
func (d *DB) Direct(ctx context.Context) (*pgx.Conn, error) {
	return pgx.ConnectConfig(ctx, d.direct)
}

// Transact runs fn in a transaction, and again if that loses a deadlock.
func (d *DB) Transact(ctx context.Context, fn func(pgx.Tx) error) error {
	for try := 0; ; try++ {
		err := pgx.BeginFunc(ctx, d.Pool, fn)
		if try == d.txRetries || !HasCode(err, deadlockDetected) {
			return err
		}
	}
}
