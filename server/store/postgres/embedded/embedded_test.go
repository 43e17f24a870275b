package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestLifeOfACluster(t *testing.T) {
	t.Setenv("PGPORT", "1")
	t.Setenv("BOTHY_TEST_SECRET", "EXAMPLE-in-environment")
	dir, log := filepath.Join(t.TempDir(), "d"), &syncBuffer{}
	opts := Options{DataDir: dir, Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	s := start(t, opts)
	remember(t, s.URL())

	t.Run("is durable and private", func(t *testing.T) {
		for setting, want := range map[string]string{
			"fsync": "on", "synchronous_commit": "on", "data_checksums": "on",
			"server_encoding": "UTF8", "listen_addresses": "", "jit": "off",
		} {
			if got := query(t, s.URL(), "SHOW "+setting); got != want {
				t.Errorf("%s is %q, want %q", setting, got, want)
			}
		}
		for _, path := range []string{dir, ClusterDir(dir), filepath.Join(ClusterDir(dir), socketName)} {
			if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("%s: %v, %v", path, info, err)
			}
		}
	})
	t.Run("does not see Bothy's secrets", func(t *testing.T) {
		if _, err := try(t, s.URL(), `COPY (SELECT) TO PROGRAM 'read -r row; test -z "$BOTHY_TEST_SECRET"'`); err != nil {
			t.Errorf("the environment was passed on: %v", err)
		}
		check(t, os.WriteFile(filepath.Join(dir, "token-pepper"), []byte("EXAMPLE"), 0o600))
		// Only root has a second account to run PostgreSQL as.
		_, err := try(t, s.URL(), "SELECT pg_read_file('../../token-pepper')")
		if denied := err != nil && strings.Contains(err.Error(), "Permission denied"); denied != (os.Geteuid() == 0) {
			t.Errorf("reading a secret as user %d: %v", os.Geteuid(), err)
		}
	})
	t.Run("is not started twice", func(t *testing.T) {
		_, err := Start(t.Context(), opts)
		if wantError(t, err, dir, "another data_dir"); !errors.Is(err, ErrInUse) {
			t.Errorf("%v is not ErrInUse", err)
		}
		if url, ok := Running(dir); !ok || url != s.URL() {
			t.Errorf("Running = %q, %v", url, ok)
		}
	})
	t.Run("logs no data", func(t *testing.T) {
		query(t, s.URL(), "CREATE UNIQUE INDEX ON notes (note)")
		query(t, s.URL(), "INSERT INTO notes VALUES ('canary')")
		for _, sql := range []string{"INSERT INTO notes VALUES ($1)", "SELECT $1::text::uuid::text", "canary $1"} {
			if _, err := try(t, s.URL(), sql, "canary"); err == nil {
				t.Errorf("%s succeeded", sql)
			}
		}
		query(t, s.URL(), "DELETE FROM notes WHERE note = 'canary'")
		query(t, s.URL(), "DO $$ BEGIN RAISE LOG 'marker'; END $$")
		eventually(t, "the marker is logged", func() bool { return strings.Contains(log.String(), "marker") })
		if text := log.String(); strings.Contains(text, "canary") || strings.Contains(text, "level=WARN") {
			t.Errorf("log:\n%s", text)
		}
	})
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGQUIT, syscall.SIGINT} {
		t.Run("comes back after "+signal.String(), func(t *testing.T) {
			before := strings.Count(log.String(), "is back")
			check(t, syscall.Kill(s.cluster.readPIDFile().pid, signal))
			eventually(t, "it is back", func() bool { return strings.Count(log.String(), "is back") > before })
			recall(t, s.URL())
		})
	}

	check(t, s.Stop())
	if _, ok := Running(dir); ok {
		t.Error("running after Stop")
	}

	t.Run("starts from a careless copy", func(t *testing.T) {
		copied := filepath.Join(t.TempDir(), "c")
		check(t, os.CopyFS(copied, os.DirFS(dir)))
		recall(t, start(t, Options{DataDir: copied}).URL())
	})
	t.Run("ignores a process id that is now another program's", func(t *testing.T) {
		other := s.cluster.account.command(t.Context(), "/bin/sh", "-c", "read -r forever")
		must(other.StdinPipe())
		check(t, other.Start())
		defer func() { _, _ = other.Process.Kill(), other.Wait() }()
		for _, content := range []string{"", fmt.Sprintf("%d\n/d\n0\n5432\n.\n\n\nready\n", other.Process.Pid)} {
			check(t, os.WriteFile(filepath.Join(ClusterDir(dir), pidFileName), []byte(content), 0o644))
			again := start(t, opts)
			recall(t, again.URL())
			check(t, again.Stop())
		}
	})
	t.Run("explains a failed start", func(t *testing.T) {
		_, err := Start(t.Context(), Options{DataDir: dir, Settings: map[string]string{"shared_buffers": "many"}})
		wantError(t, err, "shared_buffers")
		recall(t, start(t, opts).URL())
	})
}

func TestAwkwardPath(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "Alex's files, 100% + more", strings.Repeat("long é", 20))
	s := start(t, Options{DataDir: dir})
	remember(t, s.URL())
	url, _ := Running(dir)
	dump, err := exec.Command(filepath.Join(s.BinDir(), "pg_dump"), url).CombinedOutput()
	if err != nil || !strings.Contains(string(dump), "kept") {
		t.Errorf("pg_dump: %v\n%s", err, dump)
	}

	copied := t.TempDir()
	check(t, os.Symlink(s.socket.dir, filepath.Join(copied, aliasRecord)))
	if url, ok := Running(copied); ok {
		t.Errorf("a copy of data_dir leads to the original at %s", url)
	}

	check(t, s.Stop())
	if _, err := os.Stat(filepath.Dir(s.socket.dir)); err == nil {
		t.Error("the alias is left behind")
	}
}

func TestEndsWithItsParent(t *testing.T) {
	t.Parallel()
	users := map[string]*account{"this user": nil}
	if os.Geteuid() == 0 {
		users["ordinary user"] = &account{65534, 65534}
	}
	for label, who := range users {
		t.Run(label, func(t *testing.T) {
			dir := filepath.Join(openDir(t), "my data+")
			check(t, os.Mkdir(dir, 0o700))
			check(t, who.adopt(dir))
			parent, url := startParent(t, who, dir)
			remember(t, url)
			check(t, parent.Process.Kill())
			c := &cluster{Options: Options{DataDir: dir}}
			eventually(t, "the postmaster has ended", func() bool { return c.readPIDFile().pid == 0 })

			// With no pause between, the next start meets a postmaster that is still shutting down.
			parent, url = startParent(t, who, dir)
			out, err := exec.Command(filepath.Join(must(FindBinaries(t.Context(), 0)), "psql"), "-XAtc", "TABLE notes", url).CombinedOutput()
			if string(out) != "kept\n" {
				t.Errorf("psql: %v: %s", err, out)
			}
			check(t, parent.Process.Kill())
			recall(t, start(t, Options{DataDir: dir}).URL())
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOrphanedPostmasterIsStopped(t *testing.T) {
	t.Parallel()
	opts := Options{DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	orphan := must(must(prepare(t.Context(), opts)).start(t.Context()))
	url, _ := Running(opts.DataDir)
	remember(t, url)
	recall(t, start(t, opts).URL())
	<-orphan.exited
	check(t, orphan.err)
}

func TestPostmasterStartedByHandIsLeftAlone(t *testing.T) {
	t.Parallel()
	opts := Options{DataDir: openDir(t), Logger: slog.New(slog.DiscardHandler)}
	c := must(prepare(t.Context(), opts))
	for _, socketDir := range []string{ownSocketDir, c.home()} {
		manual := c.account.command(t.Context(), filepath.Join(c.binDir, "postgres"), "-D", c.dir(), "-h", "", "-k", socketDir)
		check(t, manual.Start())
		eventually(t, "it is ready", func() bool { return c.readPIDFile().ready })
		if s, err := Start(t.Context(), opts); err == nil {
			t.Errorf("a second postmaster started; stopping it gave %v", s.Stop())
		}
		if pid := c.readPIDFile().pid; pid != manual.Process.Pid {
			t.Errorf("its lock file now names process %d", pid)
		}
		check(t, errors.Join(manual.Process.Signal(syscall.SIGINT), manual.Wait()))
	}
}

func TestInterruptedCreation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error)
	go func() {
		_, err := Start(ctx, Options{DataDir: dir})
		failed <- err
	}()
	eventually(t, "initdb is under way", func() bool {
		_, err := os.Stat(filepath.Join(dir, homeName, draftName, "PG_VERSION"))
		return err == nil
	})
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("the interrupted start gave %v", err)
	}
	remember(t, start(t, Options{DataDir: dir}).URL())
}

// listing describes everything in dir.
func listing(t *testing.T, dir string) string {
	var lines strings.Builder
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			fmt.Fprintln(&lines, path, info.Mode(), must(ownerOf(path)), info.Size(), info.ModTime())
		}
		return err
	}))
	return lines.String()
}

func TestForeignFolderIsLeftUntouched(t *testing.T) {
	for version, want := range map[string]string{"9.6\n": "PostgreSQL 9 ", "14\n": "PostgreSQL 14", "99\n": "PostgreSQL 99", "": "PG_VERSION"} {
		dir := t.TempDir()
		check(t, os.MkdirAll(ClusterDir(dir), 0o755))
		check(t, os.WriteFile(filepath.Join(ClusterDir(dir), "PG_VERSION"), []byte(version), 0o644))
		before := listing(t, dir)
		_, err := Start(t.Context(), Options{DataDir: dir})
		wantError(t, err, want, "untouched")
		if after := listing(t, dir); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
	}
}

func TestFindBinariesTakesPathFirst(t *testing.T) {
	fake := func(version string) string {
		dir := must(filepath.EvalSymlinks(t.TempDir()))
		for _, program := range []string{"postgres", "initdb"} {
			check(t, os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'\n"), 0o755))
		}
		return dir
	}
	v14, v16, v18, links := fake("14.2"), fake("16.1"), fake("18beta1"), t.TempDir()
	check(t, os.Symlink(filepath.Join(v16, "postgres"), filepath.Join(links, "postgres")))
	t.Setenv("PATH", v14+":"+links+":"+v18)
	for major, want := range map[int]string{0: v16, 16: v16, 18: v18} {
		if got, err := FindBinaries(t.Context(), major); got != want {
			t.Errorf("major %d: %q, %v; want %q", major, got, err, want)
		}
	}
}

func BenchmarkStartAndStop(b *testing.B) {
	opts := Options{DataDir: b.TempDir()}
	_ = must(Start(b.Context(), opts)).Stop()
	for b.Loop() {
		_ = must(Start(b.Context(), opts)).Stop()
	}
}
