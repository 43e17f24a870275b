package intercept

import (
	"context"
	"net/http"
	"net/netip"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

// This file fits the chain to the two kinds of gRPC interceptor, whose signatures are untyped. Services
// from outside the API, which are health and reflection, pass it by.

var errShuttingDown = fault.Busy("This node is shutting down. Connect again and resume from the last seq.", nil)

// Unary returns the chain for unary calls that may come through the given proxies.
func (c *Chain) Unary(proxies []netip.Prefix) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		m, ours := c.methods[info.FullMethod]
		if !ours {
			return handler(ctx, request)
		}
		call := c.newCall(ctx, m, request.(proto.Message))
		call.handler = func(ctx context.Context) (proto.Message, error) {
			response, err := handler(ctx, request)
			message, _ := response.(proto.Message)
			return message, err
		}
		if call.Info == nil {
			call.Info = infoOf(ctx, proxies)
			defer func() { _ = grpc.SetHeader(ctx, metadataOf(call.Reply)) }()
		}
		if err := m.run(ctx, call); err != nil {
			return nil, err
		}
		return call.response, nil
	}
}

// Stream returns the chain for calls with one request and a stream of answers.
func (c *Chain) Stream(proxies []netip.Prefix) grpc.StreamServerInterceptor {
	return func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		m, ours := c.methods[info.FullMethod]
		if !ours {
			return handler(service, stream)
		}
		ctx, cancel := context.WithCancelCause(stream.Context())
		defer cancel(nil)
		defer context.AfterFunc(c.Draining, func() { cancel(errShuttingDown) })()

		call := c.newCall(ctx, m, m.input.New().Interface())
		if call.Info == nil {
			call.Info = infoOf(ctx, proxies)
			_ = stream.SetHeader(metadataOf(call.Reply))
		}
		if err := stream.RecvMsg(call.request); err != nil {
			return err
		}
		call.handler = func(ctx context.Context) (proto.Message, error) {
			return nil, handler(service, &checkedStream{stream, ctx, call.request})
		}
		return m.run(ctx, call)
	}
}

// newCall returns a call whose Info is nil unless it was made in process.
func (c *Chain) newCall(ctx context.Context, m *method, request proto.Message) *Call {
	return &Call{Info: call.From(ctx), chain: c, method: m, request: request}
}

// checkedStream hands a handler the request that the chain has already taken off the stream.
type checkedStream struct {
	grpc.ServerStream
	ctx     context.Context
	request proto.Message
}

func (s *checkedStream) Context() context.Context { return s.ctx }

func (s *checkedStream) RecvMsg(into any) error {
	proto.Merge(into.(proto.Message), s.request)
	return nil
}

func infoOf(ctx context.Context, proxies []netip.Prefix) *call.Info {
	md, _ := metadata.FromIncomingContext(ctx)
	header := make(http.Header, len(md))
	for name, values := range md {
		if !strings.HasPrefix(name, ":") {
			header[http.CanonicalHeaderKey(name)] = values
		}
	}
	var address string
	if p, ok := peer.FromContext(ctx); ok {
		address = p.Addr.String()
	}
	return call.New(call.ClientIP(address, header, proxies), header, http.Header{})
}

func metadataOf(header http.Header) metadata.MD {
	md := make(metadata.MD, len(header))
	for name, values := range header {
		md[strings.ToLower(name)] = values
	}
	return md
}
