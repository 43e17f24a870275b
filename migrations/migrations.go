// Package migrations holds the database schema as numbered SQL files, and one step in Go. A file is never edited once it
// has been released; a change is a new file.
package migrations

import (
	"context"
	"embed"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed *.sql
var files embed.FS

// Apply brings the database at url up to date: Bothy's tables and River's. Nodes that start together
// take turns. A schema that is newer than this binary is refused and left as it is.
func Apply(ctx context.Context, url string) error {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	cfg.MaxConns = 4
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	defer pool.Close()

	// The lock ends with its connection, when the pool closes.
	lock, err := pool.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	defer lock.Release()
	if err := Lock(ctx, lock.Conn()); err != nil {
		return err
	}

	if err := ApplyUpTo(ctx, pool, Latest()); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	jobs, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = jobs.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return fmt.Errorf("migrate the job queue: %w", err)
	}
	return nil
}

// Lock keeps every [Apply], and so every start of a node, waiting until conn closes.
func Lock(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock(hashtext('bothy.migrations'))"); err != nil {
		return fmt.Errorf("lock the schema: %w", err)
	}
	return nil
}

// Latest returns the newest schema version that this binary knows.
func Latest() int64 {
	entries, _ := files.ReadDir(".") // Embedded, and sorted by name.
	version, _ := goose.NumericComponent(entries[len(entries)-1].Name())
	return version
}

// ApplyUpTo brings Bothy's own tables as far as version. The caller holds the [Lock].
func ApplyUpTo(ctx context.Context, pool *pgxpool.Pool, version int64) error {
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files, goose.WithGoMigrations(titleSources))
	if err != nil {
		return err
	}
	defer provider.Close()

	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("the database has schema version %d, and this bothy knows versions up to %d: "+
			"run the newer bothy, or restore a backup from before the upgrade", stored, known)
	}
	_, err = provider.UpTo(ctx, version)
	return err
}

// Stored returns the version of the schema in conn's database.
func Stored(ctx context.Context, conn *pgx.Conn) (version int64, err error) {
	err = conn.QueryRow(ctx, "SELECT max(version_id) FROM goose_db_version").Scan(&version)
	return version, err
}
