package postgres

import (
	"context"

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
	p := &pipeline{to: to, held: &pgx.Batch{}}
	if err := fn(db.New(p)); err != nil || p.held.Len() == 0 {
		return err
	}
	return to.SendBatch(ctx, p.held).Close()
}

// pipeline is a [db.DBTX], which is why its arguments are untyped.
type pipeline struct {
	to   Batcher
	held *pgx.Batch
}

func (p *pipeline) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	p.held.Queue(sql, args...)
	return pgconn.CommandTag{}, nil
}

// send sends the held statements and one more, and returns with the results of that one next.
func (p *pipeline) send(ctx context.Context, sql string, args []any) pgx.BatchResults {
	batch := p.held
	p.held = &pgx.Batch{}
	batch.Queue(sql, args...)
	results := p.to.SendBatch(ctx, batch)
	for range batch.Len() - 1 {
		_, _ = results.Exec() // The first error sticks to the results.
	}
	return results
}

func (p *pipeline) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	results := p.send(ctx, sql, args)
	rows, err := results.Query()
	if err != nil {
		_ = results.Close()
		return nil, err
	}
	return lastRows{rows, results}, nil
}

func (p *pipeline) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return lastRow{p.send(ctx, sql, args)}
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
