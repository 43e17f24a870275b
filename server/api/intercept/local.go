package intercept

import (
	"context"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/admission"
)

// Local is a gRPC server and a connection to it in one, without a network between them. The gateway and
// the console reach the core through it, so their calls pass the same chain as any other, and cost no
// encoding and no socket. A call brings its headers in an [call.Info].
type Local struct {
	unary   grpc.UnaryServerInterceptor
	stream  grpc.StreamServerInterceptor
	methods map[string]localMethod
}

type localMethod struct {
	service any
	unary   grpc.MethodHandler
	stream  grpc.StreamHandler
}

// Local returns a connection without services.
func (c *Chain) Local() *Local {
	return &Local{c.Unary(nil), c.Stream(nil), map[string]localMethod{}}
}

// RegisterService implements [grpc.ServiceRegistrar].
func (l *Local) RegisterService(desc *grpc.ServiceDesc, service any) {
	for _, m := range desc.Methods {
		l.methods["/"+desc.ServiceName+"/"+m.MethodName] = localMethod{service: service, unary: m.Handler}
	}
	for _, s := range desc.Streams {
		l.methods["/"+desc.ServiceName+"/"+s.StreamName] = localMethod{service: service, stream: s.Handler}
	}
}

// Invoke implements [grpc.ClientConnInterface].
func (l *Local) Invoke(ctx context.Context, name string, request, response any, _ ...grpc.CallOption) error {
	m := l.methods[name]
	if m.unary == nil {
		return status.Error(codes.Unimplemented, name)
	}
	conn := admission.From(ctx)
	conn.Begin()
	defer conn.End()
	answer, err := m.unary(m.service, ctx, func(into any) error { return merge(into, request) }, l.unary)
	if err != nil {
		return err
	}
	return merge(response, answer)
}

// NewStream implements [grpc.ClientConnInterface] by refusing. The one stream of the API is [Local.WatchEvents].
func (l *Local) NewStream(_ context.Context, _ *grpc.StreamDesc, name string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, name)
}

// WatchEvents yields the batches of that RPC, and last the error that ended it. The RPC runs on the caller's
// goroutine, which spares each reader a second one. Batches are shared and must not be changed.
func (l *Local) WatchEvents(ctx context.Context, request *bothyv1.WatchEventsRequest) iter.Seq2[*bothyv1.WatchEventsResponse, error] {
	info := &grpc.StreamServerInfo{FullMethod: bothyv1.EventService_WatchEvents_FullMethodName, IsServerStream: true}
	m := l.methods[info.FullMethod]
	return func(yield func(*bothyv1.WatchEventsResponse, error) bool) {
		ctx, leave := context.WithCancel(ctx)
		defer leave()
		err := l.stream(m.service, &localStream{ctx, leave, request, yield}, info, m.stream)
		if ctx.Err() == nil {
			yield(nil, err)
		}
	}
}

func merge(into, from any) error {
	proto.Merge(into.(proto.Message), from.(proto.Message))
	return nil
}

// localStream is the server's end of [Local.WatchEvents].
type localStream struct {
	ctx     context.Context
	leave   context.CancelFunc
	request *bothyv1.WatchEventsRequest
	yield   func(*bothyv1.WatchEventsResponse, error) bool
}

func (s *localStream) SendMsg(batch any) error {
	stays := false
	defer func() {
		if !stays { // That goes for a reader that panics, too.
			s.leave()
		}
	}()
	if stays = s.ctx.Err() == nil && s.yield(batch.(*bothyv1.WatchEventsResponse), nil); !stays {
		return context.Canceled
	}
	return nil
}

func (s *localStream) Context() context.Context   { return s.ctx }
func (s *localStream) RecvMsg(into any) error     { return merge(into, s.request) }
func (*localStream) SetHeader(metadata.MD) error  { return nil }
func (*localStream) SendHeader(metadata.MD) error { return nil }
func (*localStream) SetTrailer(metadata.MD)       {}
