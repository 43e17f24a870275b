package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/bothy/migrations"
)

// stage builds the schema that the backup was taken from, fills it, and migrates it to the newest.
func (a *Archive) stage(ctx context.Context, target *pgx.ConnConfig) (done Restored, err error) {
	cfg, err := pgxpool.ParseConfig(target.ConnString())
	if err != nil {
		return done, err
	}
	cfg.ConnConfig.RuntimeParams["search_path"] = stagingSchema
	cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		var staged bool
		err := conn.QueryRow(ctx, "SELECT current_schema() = $1", stagingSchema).Scan(&staged)
		if err == nil && !staged {
			err = errors.New("a pooler has dropped search_path. Set database.listen_url to a direct connection")
		}
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return done, err
	}
	defer pool.Close()

	err = migrations.ApplyUpTo(ctx, pool, a.Schema)
	if err == nil {
		err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) (err error) {
			done, err = a.load(ctx, tx.Conn())
			return err
		})
	}
	if err != nil {
		if ctx.Err() != nil || errors.Is(err, ErrDamaged) {
			return done, err
		}
		// Corruption can surface as a bad row before gzip reaches its checksum. Report the real cause.
		return done, cmp.Or(a.verify(), err)
	}
	return done, migrations.ApplyUpTo(ctx, pool, migrations.Latest())
}

// Foreign keys are dropped during the load because tables arrive in any order, and triggers are disabled
// because they already ran when the rows were first written. Unlike session_replication_role, this needs no
// superuser, and adding the keys again validates them.
const (
	foreignKeys = ` FROM pg_constraint JOIN (` + backedUpRelations + `) c ON c.oid = conrelid WHERE contype = 'f' AND conparentid = 0`
	allTables   = ` FROM (` + backedUpRelations + `) c WHERE relkind IN ('r', 'p')`

	suspendConstraints = `SELECT format('ALTER TABLE %I DROP CONSTRAINT %I', relname, conname)` + foreignKeys + `
		UNION ALL SELECT format('ALTER TABLE %I DISABLE TRIGGER USER', relname)` + allTables
	restoreConstraints = `SELECT format('ALTER TABLE %I ADD CONSTRAINT %I %s', relname, conname, pg_get_constraintdef(pg_constraint.oid))` + foreignKeys + `
		UNION ALL SELECT format('ALTER TABLE %1$I ENABLE TRIGGER USER; ANALYZE %1$I', relname)` + allTables
)

func (a *Archive) load(ctx context.Context, conn *pgx.Conn) (done Restored, err error) {
	if _, err := conn.Exec(ctx, bulkSettings); err != nil {
		return done, err
	}
	tables, err := listTables(ctx, conn)
	if err != nil {
		return done, err
	}
	afterwards, err := script(ctx, conn, restoreConstraints)
	if err != nil {
		return done, err
	}
	if err := runScript(ctx, conn, suspendConstraints); err != nil {
		return done, err
	}
	// The migrations seed some rows, which would collide with their copies in the archive.
	if _, err := conn.Exec(ctx, "TRUNCATE "+quote(slices.Sorted(maps.Keys(tables))...)); err != nil {
		return done, err
	}

	if done.Rows, err = a.copyRows(ctx, conn, tables); err != nil {
		return done, err
	}
	for _, table := range slices.Sorted(maps.Keys(a.Tables)) {
		if tables[table] == nil {
			done.Skipped = append(done.Skipped, table)
		}
	}
	for sequence, last := range a.Sequences {
		if _, err := conn.Exec(ctx, "SELECT setval(to_regclass($1), $2)", quote(sequence), last); err != nil {
			return done, err
		}
	}
	_, err = conn.Exec(ctx, afterwards)
	return done, err
}

// copyRows fills tables, and fails unless each row count matches the one recorded in the archive.
func (a *Archive) copyRows(ctx context.Context, conn *pgx.Conn, tables map[string][]string) (Rows, error) {
	loaded := Rows{}
	claimed, err := a.eachPart(func(table string, rows io.Reader) error {
		if tables[table] == nil {
			return nil
		}
		copied, err := conn.PgConn().CopyFrom(ctx, rows, "COPY "+quote(table)+" ("+quote(a.Tables[table]...)+") FROM STDIN")
		if err != nil {
			return fmt.Errorf("load %s: %w", table, err)
		}
		loaded[table] += copied.RowsAffected()
		return nil
	})
	if err != nil {
		return nil, err
	}
	for table := range tables {
		if want, listed := claimed[table]; !listed || loaded[table] != want {
			return nil, damaged(fmt.Errorf("rows of %s are missing", table))
		}
	}
	return loaded, nil
}
