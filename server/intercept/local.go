package intercept

import (
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/admission"
)

// Local is a gRPC server and a connection to it in one, without a network between them. The gateway and
// the console reach the core through it, so their calls pass the same chain as any other, and cost no
// encoding and no socket. A call brings its headers in an [exchange.Exchange].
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

// NewStream implements [grpc.ClientConnInterface] for calls with one request. The stream ends with ctx.
func (l *Local) NewStream(ctx context.Context, _ *grpc.StreamDesc, name string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	m := l.methods[name]
	if m.stream == nil {
		return nil, status.Error(codes.Unimplemented, name)
	}
	p := &pipe{ctx: ctx, answers: make(chan any)}
	return &pipeClient{p, func() {
		defer close(p.answers)
		p.err = l.stream(m.service, pipeServer{p}, &grpc.StreamServerInfo{FullMethod: name, IsServerStream: true}, m.stream)
	}}, nil
}

func merge(into, from any) error {
	proto.Merge(into.(proto.Message), from.(proto.Message))
	return nil
}

// pipe joins the two ends of a local stream. It holds no answer, so a reader that stops stops the writer.
type pipe struct {
	ctx     context.Context
	request any
	answers chan any
	err     error
}

func (p *pipe) Context() context.Context { return p.ctx }

type pipeClient struct {
	*pipe
	serve func()
}

func (c *pipeClient) SendMsg(request any) error {
	c.request = request
	go c.serve()
	return nil
}

func (c *pipeClient) RecvMsg(into any) error {
	if answer, open := <-c.answers; open {
		return merge(into, answer)
	}
	if c.err != nil {
		return c.err
	}
	return io.EOF
}

func (*pipeClient) Header() (metadata.MD, error) { return metadata.MD{}, nil }
func (*pipeClient) Trailer() metadata.MD         { return nil }
func (*pipeClient) CloseSend() error             { return nil }

type pipeServer struct{ *pipe }

func (s pipeServer) SendMsg(answer any) error {
	select {
	case s.answers <- answer:
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

func (s pipeServer) RecvMsg(into any) error     { return merge(into, s.request) }
func (pipeServer) SetHeader(metadata.MD) error  { return nil }
func (pipeServer) SendHeader(metadata.MD) error { return nil }
func (pipeServer) SetTrailer(metadata.MD)       {}
