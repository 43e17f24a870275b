package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/bothy/migrations"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/backup"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/outgoing"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
	"example.com/bothy/server/store/postgres/embedded"
)

// Admin does what needs an instance's files and database rather than its API. If the embedded
// PostgreSQL is not running, it runs it for the time of each call.
type Admin struct {
	// Config is complete and valid, as from [config.Load].
	Config config.Config
}

// Backup writes the database and the secrets to w.
func (a Admin) Backup(ctx context.Context, w io.Writer) (rows backup.Rows, err error) {
	err = a.withInstance(ctx, func(conn *pgx.Conn) error {
		keys, err := a.files().Keys()
		if err == nil {
			rows, err = backup.Write(ctx, w, conn, keys, Version())
		}
		return err
	})
	return rows, err
}

// Restore makes the configured database, which must be unused, the instance in archive, and returns how
// many subscriptions it paused.
func (a Admin) Restore(ctx context.Context, archive *backup.Archive) (done backup.Restored, paused int, err error) {
	if err := archive.Fits(time.Now()); err != nil {
		return done, 0, err
	}
	err = a.withDatabase(ctx, func(conn *pgx.Conn) error {
		if err := refuseRunning(ctx, conn); err != nil {
			return fmt.Errorf("%w. %s", err, a.makeRoom())
		}
		if err := backup.Vacant(ctx, conn); err != nil {
			return err
		}
		storeKeys, err := a.files().Accept(archive.Keys)
		if err != nil {
			return fmt.Errorf("%w\nA restore overwrites no secret. Move such a file away. For a variable, "+
				"`tar -xzOf FILE %s` or `%s` prints the backup's value", err, backup.PepperEntry, backup.MasterEntry)
		}
		done, err = archive.Restore(ctx, conn, time.Now, func(ctx context.Context, tx *eventlog.Tx) (err error) {
			if paused, err = outgoing.PauseAfterRestore(ctx, tx); err != nil {
				return err
			}
			// Before the commit, so that no crash leaves a database without its secrets.
			return storeKeys()
		})
		return err
	})
	if errors.Is(err, backup.ErrUsed) {
		err = fmt.Errorf("%w. %s", err, a.makeRoom())
	}
	return done, paused, err
}

func (a Admin) makeRoom() string {
	if a.Config.Database.URL != "" {
		return "A restore overwrites nothing: create an empty database, and name it in database.url"
	}
	return fmt.Sprintf("A restore overwrites nothing: move %s away, or choose another data_dir", a.Config.DataDir)
}

// Recover gives the owner with handle a new password. Nodes may be running.
func (a Admin) Recover(ctx context.Context, handle string) (done instance.Recovery, err error) {
	err = a.withInstance(ctx, func(conn *pgx.Conn) error {
		return withLog(ctx, conn, func(log *eventlog.Log) (err error) {
			done, err = instance.Recover(ctx, log, a.Config.DataDir, handle)
			return err
		})
	})
	return done, err
}

// ResetSecrets replaces the secrets that are lost, if there are any and confirm does not object.
func (a Admin) ResetSecrets(ctx context.Context, confirm func(instance.Loss) error) (loss instance.Loss, revoked instance.Revoked, err error) {
	err = a.withInstance(ctx, func(conn *pgx.Conn) error {
		return withLog(ctx, conn, func(log *eventlog.Log) (err error) {
			if loss, err = instance.Assess(ctx, log.DB.Queries, a.files()); err != nil || !loss.Any() {
				return err
			}
			// A running node would go on with the old secrets, and a starting one waits for the lock.
			if err := cmp.Or(migrations.Lock(ctx, conn), refuseRunning(ctx, conn)); err != nil {
				return err
			}
			if err := confirm(loss); err != nil {
				return err
			}
			revoked, err = instance.ResetSecrets(ctx, log, a.Config.DataDir, loss, outgoing.ResetMasterKey)
			return err
		})
	})
	return loss, revoked, err
}

func (a Admin) files() instance.Files {
	return instance.Files{DataDir: a.Config.DataDir, PepperRef: a.Config.Auth.TokenPepperRef, MasterRef: a.Config.Webhook.HMACMasterKeyRef}
}

func refuseRunning(ctx context.Context, conn *pgx.Conn) error {
	running, err := eventlog.HasNodes(ctx, conn)
	if running {
		return errors.New("a Bothy server is running on this database. Stop every node first")
	}
	return err
}

// withInstance is withDatabase for an instance that must exist, so that a mistyped setting creates none.
func (a Admin) withInstance(ctx context.Context, use func(*pgx.Conn) error) error {
	const hint = "Give this command the server's settings, with --config or in the environment"
	if a.Config.Database.URL == "" {
		switch _, err := os.Stat(embedded.ClusterDir(a.Config.DataDir)); {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s holds no database, and database.url is not set. %s", a.Config.DataDir, hint)
		case err != nil:
			return fmt.Errorf("%w. Run this as root, or as the owner of data_dir", err)
		}
	}
	return a.withDatabase(ctx, func(conn *pgx.Conn) error {
		if found, err := instance.HasSchema(ctx, conn); !found {
			return cmp.Or(err, errors.New("the database holds no Bothy instance. "+hint))
		}
		return use(conn)
	})
}

// withDatabase calls use with a direct connection that has none of a node's session settings.
func (a Admin) withDatabase(ctx context.Context, use func(*pgx.Conn) error) (err error) {
	var conn *pgx.Conn
	if external := a.Config.Database; external.URL != "" {
		conn, err = connect(ctx, cmp.Or(external.ListenURL, external.URL).Reveal())
	} else if url, running := embedded.Running(a.Config.DataDir); running {
		conn, _ = connect(ctx, url) // If it refuses connections it is left over from a Bothy that has ended, and Start waits for it to stop.
	}
	if conn == nil && err == nil {
		own, startErr := embedded.Start(ctx, embedded.Options{DataDir: a.Config.DataDir})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, own.Stop()) }()
		conn, err = connect(ctx, own.URL())
	}
	if err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	defer conn.Close(ctx)
	return use(conn)
}

func connect(ctx context.Context, url string) (*pgx.Conn, error) {
	cfg, err := pgxpool.ParseConfig(url) // pgx.ParseConfig would pass the URL's pool_ parameters on to the server.
	if err != nil {
		return nil, err
	}
	cfg.ConnConfig.ConnectTimeout = cmp.Or(cfg.ConnConfig.ConnectTimeout, 10*time.Second)
	return pgx.ConnectConfig(ctx, cfg.ConnConfig)
}

// withLog migrates conn's database, as a start would, and calls use with its event log.
func withLog(ctx context.Context, conn *pgx.Conn, use func(*eventlog.Log) error) error {
	stored, err := migrations.Stored(ctx, conn)
	if err != nil {
		return err
	}
	if stored < migrations.Latest() {
		if err := refuseRunning(ctx, conn); err != nil {
			return fmt.Errorf("this Bothy would migrate the schema, but %w", err)
		}
	}
	url := secret.Text(conn.Config().ConnString())
	if err := migrations.Apply(ctx, url.Reveal()); err != nil {
		return err
	}
	db, err := postgres.Open(ctx, postgres.Options{URL: url, DirectURL: url, MaxConnections: 2})
	if err != nil {
		return err
	}
	defer db.Close()
	return use(eventlog.New(db, time.Now, slog.New(slog.DiscardHandler)))
}
