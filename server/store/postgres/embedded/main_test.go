package embedded

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// The environment of a parent process.
const (
	parentVariable = "BOTHY_TEST_EMBEDDED_DIR"
	// With these two it finds no PostgreSQL installed, and downloads one from a mirror.
	mirrorVariable = "BOTHY_TEST_EMBEDDED_MIRROR"
	cacheVariable  = "BOTHY_TEST_EMBEDDED_CACHE"
)

// TestMain doubles as a parent process that the tests can kill.
func TestMain(m *testing.M) {
	dir := os.Getenv(parentVariable)
	if dir == "" {
		m.Run()
		return
	}
	if mirror := os.Getenv(mirrorVariable); mirror != "" {
		usualPlaces, downloads.BaseURL, downloads.CacheDir = nil, mirror, os.Getenv(cacheVariable)
		for major := range releases { // The mirror has one archive, which holds whatever version is installed.
			releases[major] = releases[newestMajor]
		}
	}
	s, err := Start(context.Background(), Options{DataDir: dir})
	if err != nil {
		fmt.Println(strings.ReplaceAll(err.Error(), "\n", " "))
		os.Exit(1)
	}
	fmt.Println(s.URL())
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = s.Stop()
	os.Exit(0)
}

// parent is a copy of this test binary that runs a server.
type parent struct {
	*exec.Cmd
	stdin  io.Closer
	stdout *bufio.Reader
}

// install writes a program where every user can run it.
func install(t *testing.T, content []byte) (program string) {
	program = filepath.Join(openDir(t), "parent")
	// A process that another test forks meanwhile would inherit the open file, which then cannot be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	check(t, os.WriteFile(program, content, 0o755))
	return program
}

func launch(t *testing.T, who *account, program string, env ...string) parent {
	t.Helper()
	cmd := who.command(context.WithoutCancel(t.Context()), program)
	cmd.Env = append(os.Environ(), env...)
	p := parent{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	check(t, cmd.Start())
	t.Cleanup(p.stop)
	return p
}

// result waits for the URL of the database, or for the reason why there is none.
func (p parent) result() (url string, err error) {
	line, _ := p.stdout.ReadString('\n')
	if !strings.HasPrefix(line, "postgres://") {
		return "", fmt.Errorf("the parent said: %s", line)
	}
	return strings.TrimSpace(line), nil
}

func (p parent) stop() { _, _ = p.stdin.Close(), p.Wait() }

// startParent runs a server in another process, as who, and returns once it is ready.
func startParent(t *testing.T, who *account, dir string) (p parent, url string) {
	t.Helper()
	// With PATH, another user does not need a download of their own.
	p = launch(t, who, install(t, must(os.ReadFile(os.Args[0]))), parentVariable+"="+dir, "PATH="+must(FindBinaries(t.Context(), 0)))
	url, err := p.result()
	check(t, err)
	return p, url
}

// openDir is a temporary folder that every user can enter.
func openDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "bothy-test-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	check(t, os.Chmod(dir, 0o755))
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, opts Options) *Server {
	t.Helper()
	s, err := Start(t.Context(), opts)
	check(t, err)
	t.Cleanup(func() { check(t, s.Stop()) })
	return s
}

func try(t *testing.T, url, sql string, args ...any) (result string, err error) {
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		return "", err
	}
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), sql, args...)
	results, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return strings.Join(results, ","), err
}

func query(t *testing.T, url, sql string) string {
	t.Helper()
	result, err := try(t, url, sql)
	check(t, err)
	return result
}

func remember(t *testing.T, url string) {
	t.Helper()
	query(t, url, "CREATE TABLE notes AS SELECT 'kept' AS note")
}

func recall(t *testing.T, url string) {
	t.Helper()
	if got := query(t, url, "SELECT note FROM notes"); got != "kept" {
		t.Errorf("the committed row reads %q", got)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, fmt.Errorf("gave up waiting until %s", what))
	defer cancel()
	check(t, poll(ctx, func() (bool, error) { return done(), nil }))
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %v lacks %q", err, part)
		}
	}
}

type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}
