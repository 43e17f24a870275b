package upgradetest_test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"example.com/bothy/migrations"
	"example.com/bothy/server"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/backup"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
	"example.com/bothy/server/store/postgres/pgtest"
)

const anyPort = "127.0.0.1:0"

// upgraded is the fixture, served by today's Bothy.
type upgraded struct {
	world
	answers  []recorded
	receiver *outgoingtest.Receiver
	// restored tells a restore from an upgrade in place.
	restored bool
}

// inBothWays runs test on the fixture after a restore, and after an upgrade in place. The node has no
// worker, so nothing changes until the test changes it.
func inBothWays(t *testing.T, test func(*testing.T, upgraded)) {
	for _, way := range []string{"restored", "in place"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			u := upgraded{receiver: outgoingtest.Start(t), restored: way == "restored"}
			check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(format1, factsFile))), &u.facts))
			check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(format1, answersFile))), &u.answers))

			cfg := config.Default()
			cfg.DataDir, cfg.Database.URL, cfg.Database.MaxConnections = t.TempDir(), secret.Text(pgtest.EmptyURL(t)), 6
			s := &cfg.Server
			s.Role, s.ListenAddr, s.GRPCListenAddr, s.InternalListenAddr, s.InternalGRPCListenAddr = "api", anyPort, anyPort, anyPort, anyPort
			cfg.Complete()
			if u.restored {
				restore(t, cfg)
			} else {
				installRelease(t, cfg, u.RiverSchema)
			}

			// Whatever today's date, the server comes back a minute after the backup, before anything expires.
			clock := &servertest.Clock{}
			clock.Advance(time.Until(u.At.Add(time.Minute)))
			u.node = (&servertest.Node{T: t, Config: cfg, Clock: clock}).Join(u.receiver.Allow)
			if u.node.Welcome != nil {
				t.Fatal("the server took the database for a new one")
			}
			test(t, u)
		})
	}
}

// run runs a subtest, to which the clients of its fixture report.
func (u upgraded) run(t *testing.T, name string, test func(*testing.T, upgraded)) {
	t.Run(name, func(t *testing.T) {
		u.node = &servertest.Node{T: t, Server: u.node.Server, Config: u.node.Config, Clock: u.node.Clock}
		test(t, u)
	})
}

// startWorker adds a node that delivers and applies retention. The subscriptions are first pointed at
// this test's receiver, since the one that they name is gone, and resumed if a restore paused them.
func (u upgraded) startWorker() {
	for name := range u.Owed {
		change := J{"url": u.receiver.URL + "/" + name}
		if u.restored {
			change["state"] = "active"
		}
		u.owner().Do(http.MethodPatch, "/webhooks/"+u.id(name), change).Want(http.StatusOK)
	}
	u.node.Join(func(cfg *config.Config) { cfg.Server.Role = "all" })
}

// restore does what `bothy restore` does.
func restore(t *testing.T, cfg config.Config) {
	file := must(os.Open(filepath.Join(format1, archiveFile)))
	defer file.Close()
	archive, err := backup.Open(file)
	check(t, err)
	done, _, err := server.Admin{Config: cfg}.Restore(t.Context(), archive)
	check(t, err)
	if len(done.Skipped) > 0 {
		t.Errorf("the restore left out %v", done.Skipped)
	}
}

// installRelease makes the database and data_dir what the release left behind when it stopped. It does
// without package backup, which would migrate.
func installRelease(t *testing.T, cfg config.Config, riverSchema int) {
	ctx, entries := t.Context(), unpack(t)
	for _, name := range []string{"token-pepper", "webhook-master-key"} {
		check(t, os.WriteFile(filepath.Join(cfg.DataDir, name), []byte(entries[name]), 0o600))
	}
	var manifest struct {
		Schema int64
		Tables map[string][]string
	}
	check(t, json.Unmarshal([]byte(entries["manifest.json"]), &manifest))

	pool := must(pgxpool.New(ctx, cfg.Database.URL.Reveal()))
	defer pool.Close()
	check(t, migrations.ApplyUpTo(ctx, pool, manifest.Schema))
	jobs := must(rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)}))
	_, err := jobs.Migrate(ctx, rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{TargetVersion: riverSchema})
	check(t, err)

	check(t, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		// This turns triggers and foreign keys off, so that the tables load unchanged and in any order.
		_, err := tx.Exec(ctx, "SET LOCAL session_replication_role = replica")
		check(t, err)
		for table, columns := range manifest.Tables {
			_, err := tx.Exec(ctx, "DELETE FROM "+table) // The migrations seed some.
			check(t, err)
			rows := strings.NewReader(entries["tables/"+table+"/000001"])
			copied, err := tx.Conn().PgConn().CopyFrom(ctx, rows, "COPY "+table+` ("`+strings.Join(columns, `", "`)+`") FROM STDIN`)
			check(t, err)
			if copied.RowsAffected() == 0 {
				t.Errorf("the fixture has no row in %s, so nothing tests a migration of that table", table)
			}
		}
		return nil
	}))
}

// unpack returns the content of each entry of the archive.
func unpack(t *testing.T) map[string]string {
	file := must(os.Open(filepath.Join(format1, archiveFile)))
	defer file.Close()
	archive, entries := tar.NewReader(must(gzip.NewReader(file))), map[string]string{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		check(t, err)
		entries[header.Name] = string(must(io.ReadAll(archive)))
	}
}
