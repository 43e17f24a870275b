package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/bothy/gen/db"
)

// Batcher is a pool, a connection or a transaction.
type Batcher interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// Pipeline runs the queries of fn with as few round trips as possible: an :exec query is held back
// until the next query that returns rows, or until fn returns. Outside a transaction, the statements
// of one round trip commit together or not at all.
//
// A held-back query reports no error and no row count. Its error comes from whatever sends it.
func Pipeline(ctx context.Context, to Batcher, fn func(*db.Queries) error) error {
	return (&pipeline{to: to}).run(ctx, fn)
}

// ReadThenWrite is a transaction in two pipelines; see [Pipeline]. Its begin travels with the first query
// of read that returns rows, and its commit with write, of which only the last query may return any.
// If read asks for no rows, all of it is one round trip. Calls run one at a time, on a connection of their own.
func (d *DB) ReadThenWrite(ctx context.Context, read, write func(*db.Queries) error) error {
	conn, err := d.reserved.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()

	p := &pipeline{to: conn, stage: reading}
	if err = read(db.New(p)); err == nil {
		p.stage = writing
		err = p.run(ctx, write)
	}
	if err != nil && conn.Conn().PgConn().TxStatus() != idle {
		_, _ = conn.Exec(ctx, "ROLLBACK") // If this fails, the pool closes the connection.
	}
	return err
}

// idle is the status of a connection outside a transaction.
const idle = 'I'

// pipeline is a [db.DBTX], which is why its arguments are untyped.
type pipeline struct {
	to   Batcher
	held []*pgx.QueuedQuery
	// stage is how far [DB.ReadThenWrite] has come, and begun says that it has sent its BEGIN.
	stage stage
	begun bool
}

type stage int8

const (
	reading stage = iota + 1
	writing
	committed
)

func (p *pipeline) run(ctx context.Context, fn func(*db.Queries) error) error {
	err := fn(db.New(p))
	if owesCommit := p.begun && p.stage == writing; err != nil || len(p.held) == 0 && !owesCommit {
		return err
	}
	return p.send(ctx).Close()
}

func (p *pipeline) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	p.hold(sql, args)
	return pgconn.CommandTag{}, nil
}

func (p *pipeline) hold(sql string, args []any) {
	if p.stage == committed {
		panic("a query follows one that returned rows, and so would run after the commit")
	}
	p.held = append(p.held, &pgx.QueuedQuery{SQL: sql, Arguments: args})
}

// send sends the held statements, and returns with the results of the newest one next.
func (p *pipeline) send(ctx context.Context) pgx.BatchResults {
	if p.stage == reading && !p.begun {
		p.held, p.begun = slices.Insert(p.held, 0, &pgx.QueuedQuery{SQL: "BEGIN"}), true
	}
	batch, earlier := &pgx.Batch{QueuedQueries: p.held}, max(len(p.held)-1, 0)
	p.held = nil
	if p.stage == writing {
		if p.stage = committed; p.begun {
			batch.Queue("COMMIT")
		}
	}

	results := p.to.SendBatch(ctx, batch)
	for range earlier {
		_, _ = results.Exec() // The first error sticks to the results.
	}
	return results
}

func (p *pipeline) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	p.hold(sql, args)
	results := p.send(ctx)
	rows, err := results.Query()
	if err != nil {
		_ = results.Close()
		return nil, err
	}
	return lastRows{rows, results}, nil
}

func (p *pipeline) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	p.hold(sql, args)
	return lastRow{p.send(ctx)}
}

// lastRows ends a round trip. The commit follows the last row, so Err waits for it.
type lastRows struct {
	pgx.Rows
	results pgx.BatchResults
}

func (r lastRows) Close() { _ = r.results.Close() }

func (r lastRows) Err() error {
	if err := r.Rows.Err(); err != nil {
		return err
	}
	return r.results.Close()
}

// lastRow is [lastRows] for one row.
type lastRow struct{ results pgx.BatchResults }

func (r lastRow) Scan(dest ...any) error {
	scanErr := r.results.QueryRow().Scan(dest...)
	if err := r.results.Close(); err != nil {
		return err
	}
	return scanErr
}
