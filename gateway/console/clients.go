package console

import (
	"context"
	"net/http"

	"google.golang.org/grpc"

	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault/rpcerr"
	"example.com/bothy/server/base/secret"
)

// clients is the console's only way to the core.
type clients struct {
	pb.AgentServiceClient
	pb.AppServiceClient
	pb.ChannelServiceClient
	pb.EventServiceClient
	pb.GrantServiceClient
	pb.IncomingWebhookServiceClient
	pb.InstanceServiceClient
	pb.MessageServiceClient
	pb.RunServiceClient
	pb.SessionServiceClient
	pb.SpaceServiceClient
	pb.ThreadServiceClient
	pb.TokenServiceClient
	pb.UserServiceClient
	pb.WebhookServiceClient
}

func newClients(c grpc.ClientConnInterface) clients {
	return clients{
		pb.NewAgentServiceClient(c), pb.NewAppServiceClient(c), pb.NewChannelServiceClient(c),
		pb.NewEventServiceClient(c), pb.NewGrantServiceClient(c), pb.NewIncomingWebhookServiceClient(c),
		pb.NewInstanceServiceClient(c), pb.NewMessageServiceClient(c), pb.NewRunServiceClient(c),
		pb.NewSessionServiceClient(c), pb.NewSpaceServiceClient(c), pb.NewThreadServiceClient(c),
		pb.NewTokenServiceClient(c), pb.NewUserServiceClient(c), pb.NewWebhookServiceClient(c),
	}
}

// rpc is a unary method of a generated client.
type rpc[Request, Response any] = func(context.Context, Request, ...grpc.CallOption) (Response, error)

// sessionKey finds the visitor's token in a context.
type sessionKey struct{}

// asVisitor makes each call with the address and the session of the visitor, and no other header of theirs.
type asVisitor struct{ grpc.ClientConnInterface }

// Invoke implements [grpc.ClientConnInterface]. Its errors are faults.
func (a asVisitor) Invoke(ctx context.Context, method string, request, response any, opts ...grpc.CallOption) error {
	if err := a.ClientConnInterface.Invoke(newCall(ctx), method, request, response, opts...); err != nil {
		return rpcerr.Decode(err)
	}
	return nil
}

func newCall(ctx context.Context) context.Context {
	page, header := call.From(ctx), http.Header{}
	if token, _ := ctx.Value(sessionKey{}).(secret.Text); token != "" {
		header.Set("Authorization", "Bearer "+token.Reveal())
	}
	info := call.New(page.ClientIP, header, http.Header{})
	info.CorrelationID = page.CorrelationID // The id on an error page finds the call in the log.
	return call.With(ctx, info)
}
