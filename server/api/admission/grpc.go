package admission

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
)

// gRPC reads and decodes a request before any interceptor can authenticate it. This file puts that reading
// under the gate. The untyped signatures are gRPC's.

const (
	// concurrentReads is how many requests are received at once, per connection or per client behind a proxy.
	// Flow control holds back all but the start of the others.
	concurrentReads = 4
	// maxForwardedReads is how many unfinished requests a client behind a proxy may have. It keeps one client
	// from exhausting the budget, which would cost the others the connection that they share.
	maxForwardedReads = 256
	// maxAnonymousStreams bounds the streams that need no token, which are those of health and reflection.
	maxAnonymousStreams = 1024
	// reflectionTime is when a reflection stream is ended. Tools keep one open beside a long call, where it would
	// look like a stalled request. They open another when they need one.
	reflectionTime = 10 * time.Second
)

var (
	errCompressed       = rpcerr.Encode(fault.New(fault.UnsupportedMediaType, "Send the request without compression."), "")
	errAnonymousStreams = rpcerr.Encode(fault.Busy("Too many health and reflection streams are open. Try again shortly.", nil), "")
	errTooManyReads     = rpcerr.Encode(errQueueFull, "")
	errReadTimeout      = rpcerr.Encode(fault.New(fault.MalformedRequest, "The request took longer than http.read_timeout to arrive. Send it again."), "")
)

// GRPCServer is a gRPC server whose requests are received under a gate.
type GRPCServer struct {
	*grpc.Server
	gate *Gate
}

// NewGRPCServer returns a server for a listener of the gate. Give it stream interceptors with
// [grpc.ChainStreamInterceptor], which runs them after the gate's.
func (g *Gate) NewGRPCServer(options ...grpc.ServerOption) GRPCServer {
	return GRPCServer{grpc.NewServer(append(options, grpc.StreamInterceptor(g.stream))...), g}
}

// RegisterService implements [grpc.ServiceRegistrar]. It wraps the unary handlers, because they receive
// their request before they call an interceptor.
func (s GRPCServer) RegisterService(desc *grpc.ServiceDesc, service any) {
	gated := *desc
	gated.Methods = slices.Clone(desc.Methods)
	for i, m := range desc.Methods {
		gated.Methods[i].Handler = s.gate.unary(m.Handler)
	}
	s.Server.RegisterService(&gated, service)
}

// attribute is [Handler] for a gRPC call.
func attribute(ctx context.Context) (_ context.Context, done func()) {
	if c := connOf(ctx); c.proxy.IsValid() {
		return c.forward(ctx, metadata.ValueFromIncomingContext(ctx, "x-forwarded-for"))
	}
	return ctx, func() {}
}

// unary also keeps a large request in [Gate.Bodies] until it has been answered.
func (g *Gate) unary(next grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, decode func(any) error, chain grpc.UnaryServerInterceptor) (any, error) {
		ctx, done := attribute(ctx)
		client, release := From(ctx), func() {}
		client.Begin()
		defer func() { release(); client.End(); done() }()
		return next(service, ctx, func(request any) error {
			size, err := client.receiveMessage(ctx, request.(proto.Message), decode)
			if size <= SmallBody {
				return err
			}
			kept, err := g.Bodies.keep(size)
			if err != nil {
				return rpcerr.Encode(fault.From(err), "")
			}
			release = kept
			return nil
		}, chain)
	}
}

func (g *Gate) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	if strings.HasPrefix(info.FullMethod, "/grpc.") {
		if !g.anonymousStreams.TryAcquire(1) {
			return errAnonymousStreams
		}
		defer g.anonymousStreams.Release(1)
	}
	ctx, done := attribute(stream.Context())
	defer done()
	gated := gatedStream{stream, ctx, From(ctx)}
	if !info.IsClientStream { // Only reflection takes a stream of requests.
		return next(service, gated)
	}
	ended := make(chan error, 1)
	go func() { ended <- next(service, gated) }()
	select {
	case err := <-ended:
		return err
	case <-time.After(reflectionTime):
		return nil
	}
}

// gatedStream counts the messages in both directions.
type gatedStream struct {
	grpc.ServerStream
	ctx    context.Context
	client *Client
}

func (s gatedStream) Context() context.Context { return s.ctx }

func (s gatedStream) RecvMsg(request any) error {
	s.client.Begin()
	defer s.client.End()
	_, err := s.client.receiveMessage(s.ctx, request.(proto.Message), s.ServerStream.RecvMsg)
	return err
}

func (s gatedStream) SendMsg(response any) error {
	s.client.AddUnsent(proto.Size(response.(proto.Message)))
	return s.ServerStream.SendMsg(response)
}

// receiveMessage has decode fill request, and returns its size.
func (c *Client) receiveMessage(ctx context.Context, request proto.Message, decode func(any) error) (size int64, err error) {
	// The gate counts bytes on the wire, and a compressed request could expand a thousandfold.
	if s, ok := grpc.ServerTransportStreamFromContext(ctx).(interface{ RecvCompress() string }); ok {
		if name := s.RecvCompress(); name != "" && name != encoding.Identity {
			return 0, errCompressed
		}
	}
	read := c.readDirect
	if c != c.conn.peer {
		read = c.readForwarded
	}
	c.Receive(0, func() int64 {
		if err = read(ctx, func() error { return decode(request) }); err == nil {
			size = int64(proto.Size(request))
		}
		return size
	})
	return size, err
}

// readDirect has no timeout, because the gate drops the whole connection if a request stalls.
func (c *Client) readDirect(_ context.Context, decode func() error) error {
	c.conn.reading <- struct{}{}
	defer func() { <-c.conn.reading }()
	return decode()
}

// readForwarded is for a connection that other clients may share. A slow request must not take their slots,
// and one that stalls must fail alone.
func (c *Client) readForwarded(ctx context.Context, decode func() error) error {
	g := c.conn.listener.gate
	c.conn.update(func(s *state) { s.queued++ })
	dequeue := func() { c.conn.update(func(s *state) { s.queued-- }) }
	var err error
	refused := g.forwardedReads.Do(ctx, c.source.key, func() error {
		dequeue()
		// Only the end of the call interrupts decode, so it cannot run on the goroutine that must end the call.
		decoded := make(chan error, 1)
		go func() { decoded <- decode() }()
		select {
		case err = <-decoded:
		case <-time.After(g.Timeout):
			err = errReadTimeout
		}
		return nil
	})
	if refused != nil {
		dequeue()
		return errTooManyReads
	}
	return err
}
