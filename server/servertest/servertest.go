// Package servertest runs the assembled server for tests, on loopback and on a real database.
//
// A test package that uses it calls [Main] from its TestMain.
package servertest

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"example.com/bothy/server"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/store/postgres/pgtest"
)

// Main runs the tests of a package with a PostgreSQL of their own.
func Main(m *testing.M) { pgtest.Main(m) }

// Node is a running server.
type Node struct {
	*server.Server
	T      testing.TB
	Config config.Config
	// Clock is shared by the nodes of an instance.
	Clock *Clock
	// DB looks at the node's database from outside.
	DB    *pgxpool.Pool
	Spans *tracetest.InMemoryExporter

	log   lockedBuffer
	owner func() *Client
}

// Option changes the configuration of a node.
type Option func(*config.Config)

// Start starts a node on a new database. It stops with the test.
func Start(t testing.TB, options ...Option) *Node {
	t.Helper()
	cfg := config.Default()
	cfg.DataDir, cfg.Database.URL, cfg.Database.MaxConnections = t.TempDir(), secret.Text(pgtest.URL(t)), 6
	s := &cfg.Server
	s.ListenAddr, s.GRPCListenAddr, s.InternalListenAddr, s.InternalGRPCListenAddr = anyPort, anyPort, anyPort, anyPort
	cfg.Telemetry.TraceSampleRatio = 1
	return start(t, cfg, &Clock{}, options)
}

const anyPort = "127.0.0.1:0"

// Join starts another node of the same instance.
func (n *Node) Join(options ...Option) *Node {
	n.T.Helper()
	return start(n.T, n.Config, n.Clock, options)
}

func start(t testing.TB, cfg config.Config, clock *Clock, options []Option) *Node {
	t.Helper()
	for _, option := range options {
		option(&cfg)
	}
	n := &Node{T: t, Config: cfg, Clock: clock, Spans: tracetest.NewInMemoryExporter()}
	var err error
	n.Server, err = server.Start(t.Context(), cfg, server.Options{Log: &n.log, Now: clock.Now, SpanExporter: keptSpans{n.Spans}})
	if err != nil {
		t.Fatalf("start the server: %v", err)
	}
	t.Cleanup(func() {
		if err := n.Stop(); err != nil {
			t.Errorf("stop the server: %v", err)
		}
		for line := range strings.Lines(n.Log()) {
			if strings.Contains(line, `"bothy.code":"internal_error"`) {
				t.Errorf("the server failed: %s", line)
			}
		}
	})
	if n.DB, err = pgxpool.New(context.Background(), cfg.Database.URL.Reveal()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.DB.Close)
	n.owner = sync.OnceValue(func() *Client { return n.SignIn(instance.OwnerHandle, n.File(instance.OwnerPasswordFile)) })
	return n
}

// keptSpans keeps the spans past the server's stop, which is when the last of them are exported.
type keptSpans struct{ *tracetest.InMemoryExporter }

func (keptSpans) Shutdown(context.Context) error { return nil }

// File returns the line in a file of the data directory.
func (n *Node) File(name string) string {
	n.T.Helper()
	content, err := os.ReadFile(filepath.Join(n.Config.DataDir, name))
	if err != nil {
		n.T.Fatal(err)
	}
	return strings.TrimSpace(string(content))
}

// Log returns what the node has logged. The log is buffered, and complete only after Stop.
func (n *Node) Log() string { return n.log.String() }

// Dial connects to one of the node's gRPC addresses.
func (n *Node) Dial(addr string) *grpc.ClientConn {
	n.T.Helper()
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		n.T.Fatal(err)
	}
	n.T.Cleanup(func() { _ = conn.Close() })
	return conn
}

// WithToken returns a context whose gRPC calls carry token.
func WithToken(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

// Clock is the real clock, moved forward by as much as a test says.
type Clock struct{ ahead atomic.Int64 }

// Now returns the time.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// Advance moves the clock forward.
func (c *Clock) Advance(d time.Duration) { c.ahead.Add(int64(d)) }

// Eventually waits until done, for what another goroutine or process brings about.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
