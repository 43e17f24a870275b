package server

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/admission"
	"example.com/bothy/server/fault"
	"example.com/bothy/server/fault/rpcerr"
)

// gRPC reads and decodes a request before the chain can ask who sent it. This file bounds what that costs.

var (
	errCompressed = rpcerr.Encode(fault.New(fault.UnsupportedMediaType, "Send the request without compression."), "")
	errWatchers   = rpcerr.Encode(fault.Busy("Too many health and reflection streams are open. Try again shortly.", nil), "")
)

// receive decodes one request under the eye of the gate, and returns its size.
func receive(ctx context.Context, conn *admission.Conn, request any, decode func(any) error) (size int64, err error) {
	// The gate counts bytes on the wire, and a thousand times as many could come of them.
	if s, ok := grpc.ServerTransportStreamFromContext(ctx).(interface{ RecvCompress() string }); ok {
		if name := s.RecvCompress(); name != "" && name != encoding.Identity {
			return 0, errCompressed
		}
	}
	conn.Receive(0, func() int64 {
		if conn.InLane(func() { err = decode(request) }); err == nil {
			size = int64(proto.Size(request.(proto.Message)))
		}
		return size
	})
	return size, err
}

// receiving puts the requests of a stream under the gate, too.
func receiving(chain grpc.StreamServerInterceptor) grpc.StreamServerInterceptor {
	return func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return chain(service, receivingStream{stream}, info, handler)
	}
}

type receivingStream struct{ grpc.ServerStream }

func (s receivingStream) RecvMsg(request any) error {
	conn := admission.From(s.Context())
	conn.Begin()
	defer conn.End()
	_, err := receive(s.Context(), conn, request, s.ServerStream.RecvMsg)
	return err
}

// watcher bounds a stream that the chain does not see.
func (a *admitter) watcher(next grpc.StreamHandler) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		if !a.watchers.TryAcquire(1) {
			return errWatchers
		}
		defer a.watchers.Release(1)
		return next(service, stream)
	}
}

// brief ends a stream of requests, which only reflection has. Tools keep theirs open beside a long call, where
// the gate would take it for a request that has stalled. They open another when they need one.
func brief(next grpc.StreamHandler) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		ended := make(chan error, 1)
		go func() { ended <- next(service, stream) }()
		select {
		case err := <-ended:
			return err
		case <-time.After(headerTimeout):
			return nil
		}
	}
}

// waryCodec does not parse a request that is too large for its kind: a list of empty strings takes many
// times its size. The bytes are kept as unknown fields, so the chain refuses them in its usual order.
type waryCodec struct {
	encoding.CodecV2
	limit int
}

func (c waryCodec) Unmarshal(data mem.BufferSlice, request any) error {
	if _, hook := request.(interface{ GetNative() *bothyv1.NativePost }); hook || data.Len() <= c.limit {
		return c.CodecV2.Unmarshal(data, request)
	}
	request.(proto.Message).ProtoReflect().SetUnknown(data.Materialize())
	return nil
}
