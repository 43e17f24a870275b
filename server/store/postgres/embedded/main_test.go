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
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const parentVariable = "BOTHY_TEST_EMBEDDED_DIR"

// TestMain doubles as a parent process that the tests can kill.
func TestMain(m *testing.M) {
	dir := os.Getenv(parentVariable)
	if dir == "" {
		m.Run()
		return
	}
	s, err := Start(context.Background(), Options{DataDir: dir})
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println(s.URL())
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// startParent runs a server in another process, as who, and returns once it is ready.
func startParent(t *testing.T, who *account, dir string) (parent *exec.Cmd, url string) {
	t.Helper()
	program := filepath.Join(openDir(t), "parent")
	self, err := os.ReadFile(os.Args[0])
	check(t, err)
	check(t, os.WriteFile(program, self, 0o755))
	parent = who.command(t.Context(), program)
	parent.Env = append(os.Environ(), parentVariable+"="+dir)
	_, err = parent.StdinPipe()
	check(t, err)
	out, err := parent.StdoutPipe()
	check(t, err)
	check(t, parent.Start())
	t.Cleanup(func() { _ = parent.Wait() })
	line, _ := bufio.NewReader(out).ReadString('\n')
	if !strings.HasPrefix(line, "postgres://") {
		t.Fatalf("the parent said %q", line)
	}
	return parent, strings.TrimSpace(line)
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
