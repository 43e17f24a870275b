package admission

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// serveHealth serves the health service behind the gate, and returns a connection to it.
func (g *testGate) serveHealth(options ...grpc.ServerOption) *grpc.ClientConn {
	server := g.NewGRPCServer(append(options, grpc.WaitForHandlers(true))...)
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(g.listener) }()
	conn, err := grpc.NewClient(g.listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(g.t, err)
	g.t.Cleanup(func() { _ = conn.Close(); server.Stop() })
	return conn
}

// checkHealth sends a request of about the given size.
func checkHealth(ctx context.Context, conn *grpc.ClientConn, size int, options ...grpc.CallOption) error {
	_, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{Service: strings.Repeat("a", size)}, options...)
	if status.Code(err) == codes.NotFound { // The request has reached the service.
		return nil
	}
	return err
}

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestCompressedRequestIsRefused(t *testing.T) {
	conn := newTestGate(t, 10, mib).serveHealth()
	wantCode(t, checkHealth(t.Context(), conn, 1, grpc.UseCompressor(gzip.Name)), codes.InvalidArgument)
	check(t, checkHealth(t.Context(), conn, 1))
}

func TestLargeRequestHoldsRoomUntilItIsAnswered(t *testing.T) {
	g := newTestGate(t, 10, 8*mib)
	g.Bodies = NewBodies(mib)
	held, answer := make(chan struct{}), make(chan struct{})
	conn := g.serveHealth(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if metadata.ValueFromIncomingContext(ctx, "hold") != nil {
			close(held)
			<-answer
		}
		return next(ctx, request)
	}))
	first := make(chan error)
	go func() {
		first <- checkHealth(metadata.AppendToOutgoingContext(t.Context(), "hold", ""), conn, 1000*kib)
	}()
	<-held
	wantCode(t, checkHealth(t.Context(), conn, 100*kib), codes.Unavailable)
	wantCode(t, checkHealth(t.Context(), conn, 60*kib), codes.OK)
	close(answer)
	check(t, <-first)
	check(t, checkHealth(t.Context(), conn, 1000*kib))
}

func TestCallWithoutARequestCostsItsConnection(t *testing.T) {
	g := newTestGate(t, 10, mib)
	// A header cannot change this, since the peer is not a trusted proxy.
	ctx := metadata.AppendToOutgoingContext(t.Context(), "x-forwarded-for", alex)
	stream, err := g.serveHealth().NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, healthpb.Health_Check_FullMethodName)
	check(t, err)
	eventually(t, "the call to be counted", func() bool { return g.unfinished.Load() >= callBytes })
	g.advance(g.Timeout + 2*time.Second)
	wantCode(t, stream.RecvMsg(&healthpb.HealthCheckResponse{}), codes.Unavailable)
	g.wantDrops(map[Reason]int{Stalled: 1})
}

func TestAnonymousStreamsAreBounded(t *testing.T) {
	g := newTestGate(t, 10, mib)
	client := healthpb.NewHealthClient(g.serveHealth())
	watch := func(ctx context.Context) error {
		stream, err := client.Watch(ctx, &healthpb.HealthCheckRequest{})
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	}
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for range maxAnonymousStreams {
		check(t, watch(ctx))
	}
	wantCode(t, watch(ctx), codes.Unavailable)
	leave()
	eventually(t, "room for another stream", func() bool { return watch(t.Context()) == nil })
	eventually(t, "the responses to count as sent", func() bool { return g.unsent.Load() == 0 })
}
