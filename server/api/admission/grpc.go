package admission

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
)

// gRPC reads and decodes a request before any interceptor can ask who sent it. This file puts that reading
// under the gate. The signatures are gRPC's, and so untyped.

const (
	// openStreams bounds the streams that need no token, which are those of health and reflection.
	openStreams = 1024
	// reflectionTime ends a stream of requests, which only reflection has. Tools keep theirs open beside a long
	// call, where it would pass for a request that has stalled. They open another when they need one.
	reflectionTime = 10 * time.Second
)

var (
	errCompressed  = rpcerr.Encode(fault.New(fault.UnsupportedMediaType, "Send the request without compression."), "")
	errOpenStreams = rpcerr.Encode(fault.Busy("Too many health and reflection streams are open. Try again shortly.", nil), "")
)

// GRPCServer is a gRPC server whose requests are received under a gate.
type GRPCServer struct {
	*grpc.Server
	gate *Gate
}

// NewGRPCServer returns a server for a listener of the gate. Give it stream interceptors with
// [grpc.ChainStreamInterceptor], which puts them behind the gate's.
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

// unary keeps a large request in [Gate.Bodies] until it has been answered.
func (g *Gate) unary(next grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, decode func(any) error, chain grpc.UnaryServerInterceptor) (any, error) {
		conn, release := From(ctx), func() {}
		conn.Begin()
		defer func() { release(); conn.End() }()
		return next(service, ctx, func(request any) error {
			size, err := conn.receiveMessage(ctx, request.(proto.Message), decode)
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
		if !g.openStreams.TryAcquire(1) {
			return errOpenStreams
		}
		defer g.openStreams.Release(1)
	}
	gated := gatedStream{stream, From(stream.Context())}
	if !info.IsClientStream {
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

// gatedStream tells its connection of the messages in both directions.
type gatedStream struct {
	grpc.ServerStream
	conn *Conn
}

func (s gatedStream) RecvMsg(request any) error {
	s.conn.Begin()
	defer s.conn.End()
	_, err := s.conn.receiveMessage(s.Context(), request.(proto.Message), s.ServerStream.RecvMsg)
	return err
}

func (s gatedStream) SendMsg(answer any) error {
	s.conn.AddUnsent(proto.Size(answer.(proto.Message)))
	return s.ServerStream.SendMsg(answer)
}

// receiveMessage has decode fill request, and returns its size.
func (c *Conn) receiveMessage(ctx context.Context, request proto.Message, decode func(any) error) (size int64, err error) {
	// The gate counts bytes on the wire, and a thousand times as many could come of them.
	if s, ok := grpc.ServerTransportStreamFromContext(ctx).(interface{ RecvCompress() string }); ok {
		if name := s.RecvCompress(); name != "" && name != encoding.Identity {
			return 0, errCompressed
		}
	}
	c.Receive(0, func() int64 {
		c.reading <- struct{}{} // Until a request has a place here, flow control holds all but its start back.
		defer func() { <-c.reading }()
		if err = decode(request); err == nil {
			size = int64(proto.Size(request))
		}
		return size
	})
	return size, err
}
