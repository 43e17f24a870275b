// Package embedded runs a private, durable PostgreSQL inside data_dir, for servers without a
// database.url and for tests.
//
// The cluster listens on a Unix socket alone, in a folder that only its owner can enter. Two locks
// keep it safe: Bothy holds one on data_dir, and every PostgreSQL process inherits one on the cluster's
// parent folder, which is therefore free exactly when the last of them has exited.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Options says where and how to run.
type Options struct {
	// DataDir is data_dir. It is made if it is missing.
	DataDir string
	// Logger, if set, receives PostgreSQL's own log.
	Logger *slog.Logger
	// Settings override PostgreSQL parameters. They are for tests.
	Settings map[string]string
}

// Server is a running PostgreSQL.
type Server struct {
	cluster *cluster
	socket  socket
	stop    func() error
}

// Start makes the cluster if there is none, starts it, and returns once it takes connections. ctx
// bounds only the start: the server runs until [Server.Stop] or the end of this process.
func Start(ctx context.Context, opts Options) (_ *Server, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("embedded PostgreSQL: %w", err)
		}
	}()
	if opts.DataDir == "" {
		return nil, errors.New("data_dir is empty")
	}
	if opts.DataDir, err = filepath.Abs(opts.DataDir); err != nil {
		return nil, err
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))

	held, err := lockDataDir(ctx, opts.DataDir)
	if err != nil {
		return nil, err
	}
	s := &Server{}
	release := func() error { return errors.Join(s.socket.close(), unlock(held)) }
	defer func() {
		if err != nil {
			_ = release()
		}
	}()

	if s.cluster, err = prepare(ctx, opts); err != nil {
		return nil, err
	}
	if s.socket, err = openSocket(opts.DataDir); err != nil {
		return nil, err
	}
	first, err := s.cluster.start(ctx)
	if err != nil {
		return nil, err
	}

	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error, 1)
	go func() { stopped <- s.cluster.supervise(running, first) }()
	s.stop = sync.OnceValue(func() error {
		cancel()
		return errors.Join(<-stopped, release())
	})
	return s, nil
}

// URL is the address of Bothy's database, for pgx and libpq alike. It outlasts restarts of the postmaster.
func (s *Server) URL() string { return connectionURL(s.socket.dir) }

// BinDir is the folder of the PostgreSQL programs in use, pg_dump among them.
func (s *Server) BinDir() string { return s.cluster.binDir }

// Stop ends open sessions, shuts PostgreSQL down and frees data_dir. It may be called again.
func (s *Server) Stop() error { return s.stop() }

// ClusterDir is PostgreSQL's own data folder within dataDir.
func ClusterDir(dataDir string) string { return filepath.Join(dataDir, homeName, clusterName) }

// Running returns the URL of the database in dataDir if some process is serving it now.
func Running(dataDir string) (url string, ok bool) {
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return "", false
	}
	dir := socketDir(dataDir)
	if !answers(dir) {
		return "", false
	}
	return connectionURL(dir), true
}

// supervise restarts the postmaster whenever it dies, and stops it when ctx ends.
func (c *cluster) supervise(ctx context.Context, current *postmaster) error {
	const longestPause = 5 * time.Second
	for {
		select {
		case <-ctx.Done():
			return current.stop()
		case <-current.exited:
		}
		err := current.failure()
		for pause := 100 * time.Millisecond; err != nil; pause = min(2*pause, longestPause) {
			c.Logger.Error("the embedded PostgreSQL is down; starting it again", "error", err)
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(pause):
			}
			current, err = c.start(ctx)
		}
		c.Logger.Info("the embedded PostgreSQL is back")
	}
}

// poll calls done until it says so or fails, or ctx ends.
func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 50*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
