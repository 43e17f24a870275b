package server

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/admission"
	"example.com/bothy/server/fault"
	"example.com/bothy/server/fault/rpcerr"
	"example.com/bothy/server/intercept"
	"example.com/bothy/server/ratelimit"
)

// This file ties calls to the gate of their connection. It wraps gRPC's handlers, whose signatures are
// untyped, because a request is received before any interceptor runs.

var errBehind = fault.Busy("Earlier answers to your address have not been read yet. Read them, then try again.", nil)

// admitter is what the calls of all listeners share.
type admitter struct {
	bodies *admission.Bodies
	// signIns has a line per address. Passwords are hashed one at a time, so a flood is ahead of another
	// address by one hash.
	signIns admission.Turns
	// pages has a line per principal for the lists that hold message text.
	pages admission.Turns
	// watchers bounds the streams that need no token, which are those of health and reflection.
	watchers *semaphore.Weighted
}

func newAdmitter(bodyBytes int64) *admitter {
	return &admitter{
		bodies: admission.NewBodies(bodyBytes), watchers: semaphore.NewWeighted(1024),
		signIns: admission.Turns{Width: 1, Length: 64}, pages: admission.Turns{Width: 4, Length: 256},
	}
}

// admitted registers services behind an admitter.
type admitted struct {
	*admitter
	grpc.ServiceRegistrar
	// wire is set where requests come off a gRPC connection, and not from the gateway.
	wire bool
}

// RegisterService implements [grpc.ServiceRegistrar].
func (a admitted) RegisterService(desc *grpc.ServiceDesc, service any) {
	wrapped := *desc
	wrapped.Methods, wrapped.Streams = slices.Clone(desc.Methods), slices.Clone(desc.Streams)
	for i, m := range desc.Methods {
		switch "/" + desc.ServiceName + "/" + m.MethodName {
		case bothyv1.SessionService_CreateSession_FullMethodName:
			m.Handler = afterChain(m.Handler, a.signIn)
		case bothyv1.MessageService_ListMessages_FullMethodName, bothyv1.EventService_ListEvents_FullMethodName:
			m.Handler = afterChain(m.Handler, a.page)
		}
		wrapped.Methods[i].Handler = a.unary(m.Handler)
	}
	for i, s := range desc.Streams {
		if strings.HasPrefix(desc.ServiceName, "grpc.") {
			s.Handler = a.watcher(s.Handler)
		}
		if s.ClientStreams {
			s.Handler = brief(s.Handler)
		}
		if a.wire { // The gateway takes one answer at a time, and may write much less than it is given.
			s.Handler = owing(s.Handler)
		}
		wrapped.Streams[i] = s
	}
	a.ServiceRegistrar.RegisterService(&wrapped, service)
}

func (a admitted) unary(next grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, decode func(any) error, chain grpc.UnaryServerInterceptor) (any, error) {
		conn := admission.From(ctx)
		conn.Begin()
		defer conn.End()
		if !a.wire {
			return next(service, ctx, decode, chain)
		}
		var release func()
		defer func() {
			if release != nil {
				release()
			}
		}()
		return next(service, ctx, func(request any) error {
			size, err := receive(ctx, conn, request, decode)
			if size > admission.SmallBody {
				if release, err = a.bodies.Keep(size); err != nil {
					return rpcerr.Encode(fault.From(err), "")
				}
			}
			return err
		}, chain)
	}
}

// afterChain puts step between the chain and the handler, where the caller is known and a refusal is
// logged like any other.
func afterChain(next grpc.MethodHandler, step func(context.Context, any, grpc.UnaryHandler) (any, error)) grpc.MethodHandler {
	return func(service any, ctx context.Context, decode func(any) error, chain grpc.UnaryServerInterceptor) (any, error) {
		return next(service, ctx, decode, func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
			return chain(ctx, request, info, func(ctx context.Context, request any) (any, error) { return step(ctx, request, handler) })
		})
	}
}

func (a *admitter) signIn(ctx context.Context, request any, handler grpc.UnaryHandler) (any, error) {
	done, err := a.signIns.Take(ctx, ratelimit.IPKey(intercept.From(ctx).ClientIP))
	if err != nil {
		return nil, err
	}
	defer done()
	return handler(ctx, request)
}

func (a *admitter) page(ctx context.Context, request any, handler grpc.UnaryHandler) (any, error) {
	done, err := a.pages.Take(ctx, intercept.From(ctx).Actor.ID.String())
	if err != nil {
		return nil, err
	}
	defer done()
	conn := admission.From(ctx)
	if conn.Behind() {
		return nil, errBehind
	}
	answer, err := handler(ctx, request)
	if err == nil {
		conn.Owe(proto.Size(answer.(proto.Message)))
	}
	return answer, err
}

func owing(next grpc.StreamHandler) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		return next(service, owingStream{stream, admission.From(stream.Context())})
	}
}

type owingStream struct {
	grpc.ServerStream
	conn *admission.Conn
}

func (s owingStream) SendMsg(answer any) error {
	s.conn.Owe(proto.Size(answer.(proto.Message)))
	return s.ServerStream.SendMsg(answer)
}
