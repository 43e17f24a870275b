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

// stagingSchema is where a restore builds the instance, out of every node's sight. Migrations commit
// one by one, so a transaction could not span the work; one that moves the result into place can.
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

// Restore builds the instance in conn's database, which must hold none, and brings it to the newest
// schema. finish runs last in the transaction that makes it visible. Unless that commits, the database
// stays as it was. The caller must close conn, for which starting nodes wait.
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
	// What a killed restore has left goes first.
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
		if _, err := conn.Exec(ctx, patient); err != nil {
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

// discard frees the space of a failed restore, on a new connection, since an interrupt closes the old.
// If that fails too, the next restore does it.
func discard(ctx context.Context, cfg *pgx.ConnConfig) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if conn, err := pgx.ConnectConfig(ctx, cfg); err == nil {
		_, _ = conn.Exec(ctx, dropStaging)
		_ = conn.Close(ctx)
	}
}

// moveIntoPlace takes functions first, because their names include those of types, and sequences last,
// because most have gone along with their table by then.
const moveIntoPlace = `
	SELECT format('ALTER %s %s %s SET SCHEMA %I', type, CASE type WHEN 'sequence' THEN 'IF EXISTS' END, identity, current_schema())
	FROM pg_depend, pg_identify_object(classid, objid, 0)
	WHERE refclassid = 'pg_namespace'::regclass AND refobjid = '` + stagingSchema + `'::regnamespace
	ORDER BY type <> 'function', type = 'sequence'`

// resume moves seq past all that was handed out after the backup, also by earlier restores of it. Only the
// clock knows of those: seq becomes the Unix time in microseconds, which no instance outruns and which
// stays exact in a float64 until the year 2255. The rights version follows, so that no cache survives.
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
