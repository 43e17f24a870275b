package chaostest

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/bothy/server/servertest"
	"example.com/bothy/server/store/postgres/embedded"
)

// database is a PostgreSQL that is started again whenever it ends.
type database struct {
	*embedded.Server
	t               *testing.T
	dir             string
	socket, logPath string
	// ownDisk says that dir is a small file system that nothing else uses.
	ownDisk bool
}

func newDatabase(t *testing.T) *database {
	t.Helper()
	d := &database{t: t, dir: t.TempDir(), logPath: filepath.Join(t.TempDir(), "log")}
	if d.ownDisk = syscall.Mount("tmpfs", d.dir, "tmpfs", 0, "size=768m,mode=0700") == nil; d.ownDisk {
		t.Cleanup(func() { check(t, syscall.Unmount(d.dir, syscall.MNT_DETACH)) })
	}
	log := must(os.Create(d.logPath))
	var err error
	d.Server, err = embedded.Start(t.Context(), embedded.Options{
		DataDir: d.dir, Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Settings: map[string]string{
			"max_wal_size": "64MB", "min_wal_size": "32MB",
			// It logs as freely as a PostgreSQL that someone else has set up.
			"log_min_messages": "warning", "log_min_error_statement": "error", "log_error_verbosity": "default",
		},
	})
	check(t, err)
	t.Cleanup(func() { _, _ = d.Stop(), log.Close() })
	config := must(pgconn.ParseConfig(d.URL()))
	_, d.socket = pgconn.NetworkAddress(config.Host, config.Port)
	return d
}

// rows runs a statement on a connection of its own.
func rows[Row any](d *database, sql string, args ...any) ([]Row, error) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, d.URL())
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	found, _ := conn.Query(ctx, sql, args...)
	return pgx.CollectRows(found, pgx.RowTo[Row])
}

func (d *database) count(from string, args ...any) int {
	return must(rows[int](d, "SELECT count(*) FROM "+from, args...))[0]
}

func (d *database) exec(sql string) { must(rows[any](d, sql)) }

func (d *database) log() string { return string(must(os.ReadFile(d.logPath))) }

func (d *database) await() {
	d.t.Helper()
	servertest.Eventually(d.t, "the database", func() bool { _, err := rows[int](d, "SELECT 1"); return err == nil })
}

// crash is `pg_ctl restart --mode immediate`.
func (d *database) crash() {
	line, _, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(embedded.ClusterDir(d.dir), "postmaster.pid")))), "\n")
	pid := must(strconv.Atoi(line))
	check(d.t, syscall.Kill(pid, syscall.SIGQUIT))
	servertest.Eventually(d.t, "the postmaster to end", func() bool { return syscall.Kill(pid, 0) != nil })
	d.await()
}

// whileFull runs wait once PostgreSQL has run out of space, and then gives the space back.
func (d *database) whileFull(fill func() (path string), wait func()) {
	const complaint = "No space left on device"
	before := strings.Count(d.log(), complaint)
	path := fill()
	servertest.Eventually(d.t, "PostgreSQL to run out of space", func() bool { return strings.Count(d.log(), complaint) > before })
	wait()
	check(d.t, os.Remove(path))
	d.await()
}

// fillDisk takes all that is left of the database's own file system.
func (d *database) fillDisk() string {
	ballast := must(os.Create(filepath.Join(d.dir, "ballast")))
	defer ballast.Close()
	for size, step := int64(0), int64(64<<20); step >= 4096; {
		if err := syscall.Fallocate(int(ballast.Fd()), 0, size, step); err == nil {
			size += step
		} else if !errors.Is(err, syscall.EINTR) {
			step /= 4
		}
	}
	return ballast.Name()
}

// fillLog needs no privilege: it makes /dev/full the next file of the write-ahead log, and moves on to that.
func (d *database) fillLog() string {
	d.exec("SELECT pg_switch_wal()::text")
	next := must(rows[string](d, "SELECT pg_walfile_name(pg_current_wal_insert_lsn() + 16 * 1024 * 1024)"))[0]
	path, link := filepath.Join(embedded.ClusterDir(d.dir), "pg_wal", next), filepath.Join(d.dir, "full")
	check(d.t, errors.Join(os.Symlink("/dev/full", link), os.Rename(link, path)))
	_, _ = rows[string](d, "SELECT pg_logical_emit_message(false, 'a', 'b')::text || pg_switch_wal()")
	return path
}

// relay is the network between a node and the database.
type relay struct {
	net.Listener
	mu    sync.Mutex
	conns []net.Conn
	// stall, while it is set, is called in the middle of what the node sends of a marked message.
	stall func()
	// deaf loses all that the database answers.
	deaf atomic.Bool
}

const stallMark = "STALL-HERE"

func newRelay(t *testing.T, socket string) *relay {
	r := &relay{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	t.Cleanup(func() { _ = r.Close(); r.cut() })
	go func() {
		for {
			near, err := r.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("unix", socket)
			if err != nil {
				_ = near.Close()
				continue
			}
			r.mu.Lock()
			r.conns = append(r.conns, near, far)
			r.mu.Unlock()
			go func() { _, _ = io.Copy(losing{near, r}, far); _ = near.Close() }()
			go func() { _, _ = io.Copy(stalling{far, r}, near); _ = far.Close() }()
		}
	}()
	return r
}

// cut drops every connection, whatever is on its way.
func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.conns = nil
}

func (r *relay) stallWith(stall func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stall = stall
}

type losing struct {
	io.Writer
	relay *relay
}

func (l losing) Write(p []byte) (int, error) {
	if l.relay.deaf.Load() {
		return len(p), nil
	}
	return l.Writer.Write(p)
}

type stalling struct {
	io.Writer
	relay *relay
}

func (s stalling) Write(p []byte) (n int, err error) {
	s.relay.mu.Lock()
	stall := s.relay.stall
	s.relay.mu.Unlock()
	if stall != nil {
		if at := strings.Index(string(p), stallMark); at >= 0 {
			n, _ = s.Writer.Write(p[:at])
			stall()
		}
	}
	rest, err := s.Writer.Write(p[n:])
	return n + rest, err
}
