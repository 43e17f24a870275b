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

// clients holds the generated clients, which are the console's only access to the core.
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
type rpc[In, Out any] = func(context.Context, In, ...grpc.CallOption) (Out, error)

// sessionKey is the context key of the user's session token.
type sessionKey struct{}

// sessionConn makes each call with the user's IP address and session. It forwards no other header.
type sessionConn struct{ grpc.ClientConnInterface }

// Invoke implements [grpc.ClientConnInterface]. Its errors are faults.
func (c sessionConn) Invoke(ctx context.Context, method string, in, out any, opts ...grpc.CallOption) error {
	if err := c.ClientConnInterface.Invoke(newCall(ctx), method, in, out, opts...); err != nil {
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
	info.CorrelationID = page.CorrelationID // So that the id on an error page finds the call in the log.
	return call.With(ctx, info)
}
