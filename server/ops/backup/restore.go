package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/migrations"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/store/eventlog"
)

// stagingSchema is where a restore builds the instance, invisible to nodes. Each migration commits by
// itself, so the whole restore cannot be one transaction. Moving the result into place can, which makes
// the restore atomic.
const stagingSchema = "bothy_restoring"

// ErrUsed means that the database already has Bothy's tables.
var ErrUsed = errors.New("the database already holds a Bothy instance")

// Restored is what [Archive.Restore] did.
type Restored struct {
	Rows Rows
	// Skipped lists tables of the archive that are not Bothy's.
	Skipped []string
	// LastSeq is the last seq of the backup. The next event follows ResumeSeq.
	LastSeq, ResumeSeq int64
	// Maintenance says that the instance is in maintenance, as it was at the backup.
	Maintenance bool
}

// Fits fails if this Bothy, with its clock at now, cannot restore the archive.
func (a *Archive) Fits(now time.Time) error {
	const skew = time.Hour
	switch {
	case a.Schema > migrations.Latest():
		return a.tooNew()
	case now.Before(a.CreatedAt.Add(-skew)):
		return errClock(now)
	}
	return nil
}

func errClock(now time.Time) error {
	return fmt.Errorf("this machine's clock says %s, which does not fit the backup's. Set it right: the next seq is derived from it", now.UTC().Format(time.RFC3339))
}

// Restore builds the instance in conn's database, which must hold none, and migrates it to the newest
// schema. finish runs last in the transaction that makes the instance visible. Unless that commits, the
// database is unchanged. conn keeps the migration lock, so no node can start until the caller closes it.
func (a *Archive) Restore(ctx context.Context, conn *pgx.Conn, now func() time.Time, finish eventlog.Step) (done Restored, err error) {
	if err := a.Fits(now()); err != nil {
		return done, err
	}
	if err := migrations.Lock(ctx, conn); err != nil {
		return done, err
	}
	if err := Vacant(ctx, conn); err != nil {
		return done, err
	}
	// A restore that was killed may have left its staging schema behind.
	if _, err := conn.Exec(ctx, dropStaging+"; CREATE SCHEMA "+stagingSchema); err != nil {
		return done, fmt.Errorf("%w. Restore as the owner of the database", err)
	}
	defer func() {
		if err != nil {
			discard(ctx, conn.Config())
		}
	}()
	if done, err = a.stage(ctx, conn.Config()); err != nil {
		return done, err
	}

	err = pgx.BeginFunc(ctx, conn, func(move pgx.Tx) error {
		if _, err := conn.Exec(ctx, bulkSettings); err != nil {
			return err
		}
		if err := runScript(ctx, conn, moveIntoPlace); err != nil {
			return err
		}
		// Without CASCADE, this fails if anything was left behind.
		if _, err := conn.Exec(ctx, "DROP SCHEMA "+stagingSchema); err != nil {
			return err
		}
		tx := &eventlog.Tx{Queries: db.New(move), Conn: move, Actor: authz.System, Now: now().Truncate(time.Microsecond)}
		if err := a.resume(ctx, tx, &done); err != nil {
			return err
		}
		return finish(ctx, tx)
	})
	return done, err
}

// Vacant fails unless an instance can be restored into conn's database.
func Vacant(ctx context.Context, conn *pgx.Conn) error {
	switch used, err := instance.HasSchema(ctx, conn); {
	case err != nil:
		return err
	case used:
		return ErrUsed
	case conn.PgConn().ParameterStatus("server_encoding") != "UTF8":
		return errors.New("the database is not in UTF8: create it with ENCODING 'UTF8'")
	}
	return nil
}

const dropStaging = "DROP SCHEMA IF EXISTS " + stagingSchema + " CASCADE"

// discard drops the staging schema of a failed restore. It uses a new connection because cancelling a
// query closes the old one. Errors are ignored, since the next restore drops the schema too.
func discard(ctx context.Context, cfg *pgx.ConnConfig) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if conn, err := pgx.ConnectConfig(ctx, cfg); err == nil {
		_, _ = conn.Exec(ctx, dropStaging)
		_ = conn.Close(ctx)
	}
}

// moveIntoPlace generates the statements that move every staged object to the target schema. Functions go
// first, because their signatures name types that are about to move. Sequences go last, with IF EXISTS,
// because one that a table owns moves with that table.
const moveIntoPlace = `
	SELECT format('ALTER %s %s %s SET SCHEMA %I', type, CASE type WHEN 'sequence' THEN 'IF EXISTS' END, identity, current_schema())
	FROM pg_depend, pg_identify_object(classid, objid, 0)
	WHERE refclassid = 'pg_namespace'::regclass AND refobjid = '` + stagingSchema + `'::regnamespace
	ORDER BY type <> 'function', type = 'sequence'`

// resume advances seq past every value issued since the backup, by the original instance or by an earlier
// restore, so that no reader sees one seq for two events. The backup cannot know those values, so seq jumps
// to the Unix time in microseconds: no instance writes a million events a second, and the number stays
// exact in a float64 until the year 2255. The same statement invalidates every cache.
func (a *Archive) resume(ctx context.Context, tx *eventlog.Tx, done *Restored) error {
	head, err := tx.GetLogHead(ctx, 0)
	if err != nil {
		return err
	}
	done.LastSeq, done.ResumeSeq = head.Seq, tx.Now.UnixMicro()
	if done.ResumeSeq <= done.LastSeq || done.ResumeSeq >= 1<<53 {
		return errClock(tx.Now)
	}
	if err := tx.JumpSeq(ctx, done.ResumeSeq, done.LastSeq); err != nil {
		return err
	}
	row, err := tx.GetInstance(ctx)
	if err != nil {
		return err
	}
	if err := a.Keys.Check(row.PepperFingerprint, row.MasterKeyFingerprint); err != nil {
		return damaged(errors.New("its secrets are not those of its database"))
	}
	done.Maintenance = row.Maintenance
	return tx.Audit(ctx, "instance.restore", ids.None, audit.With("backup_created_at", a.CreatedAt),
		audit.With("last_seq", fmt.Sprint(done.LastSeq)), audit.With("resume_seq", fmt.Sprint(done.ResumeSeq)))
}
