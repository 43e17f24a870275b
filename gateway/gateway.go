// Package gateway is the HTTP edge: the generated REST facade, problem documents and server-sent events.
// It makes no access decisions. Each request becomes an in-process gRPC call, which passes through the
// same interceptor chain as one from the network.
package gateway

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"net/netip"

	"google.golang.org/grpc"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/admission"
	"example.com/bothy/server/base/memo"
)

// Core is the API in this process: a connection for the generated clients, and the event stream.
type Core interface {
	grpc.ClientConnInterface
	// WatchEvents yields batches until the context ends or it yields an error. The first batch has no events.
	WatchEvents(context.Context, *bothyv1.WatchEventsRequest) iter.Seq2[*bothyv1.WatchEventsResponse, error]
}

// Options configures a [Gateway].
type Options struct {
	Core   Core
	Logger *slog.Logger
	// MaxJSONDepth limits the nesting of a request body.
	MaxJSONDepth int
	// Bodies limits the memory that large request bodies hold at once.
	Bodies *admission.Bodies
}

// Gateway builds the handlers of the HTTP listeners.
type Gateway struct {
	Options
	// encoded caches the newest batch of events, so that streams that are up to date share one encoding.
	encoded memo.Last[*bothyv1.WatchEventsResponse, []byte]
}

// New returns a gateway.
func New(opts Options) *Gateway { return &Gateway{Options: opts} }

// Public returns the handler of the public listener. It serves the whole API, trusts X-Forwarded-For from
// the given proxies, and passes every other path to fallback.
func (g *Gateway) Public(ctx context.Context, proxies []netip.Prefix, fallback http.Handler) (http.Handler, error) {
	mux, core := g.newMux(), g.Core
	err := errors.Join(
		bothyv1.RegisterSessionServiceHandlerClient(ctx, mux, bothyv1.NewSessionServiceClient(core)),
		bothyv1.RegisterUserServiceHandlerClient(ctx, mux, bothyv1.NewUserServiceClient(core)),
		bothyv1.RegisterTokenServiceHandlerClient(ctx, mux, bothyv1.NewTokenServiceClient(core)),
		bothyv1.RegisterGrantServiceHandlerClient(ctx, mux, bothyv1.NewGrantServiceClient(core)),
		bothyv1.RegisterInstanceServiceHandlerClient(ctx, mux, bothyv1.NewInstanceServiceClient(core)),
		bothyv1.RegisterAppServiceHandlerClient(ctx, mux, bothyv1.NewAppServiceClient(core)),
		bothyv1.RegisterAgentServiceHandlerClient(ctx, mux, bothyv1.NewAgentServiceClient(core)),
		bothyv1.RegisterRunServiceHandlerClient(ctx, mux, bothyv1.NewRunServiceClient(core)),
		bothyv1.RegisterWebhookServiceHandlerClient(ctx, mux, bothyv1.NewWebhookServiceClient(core)),
		bothyv1.RegisterIncomingWebhookServiceHandlerClient(ctx, mux, bothyv1.NewIncomingWebhookServiceClient(core)),
		bothyv1.RegisterSpaceServiceHandlerClient(ctx, mux, bothyv1.NewSpaceServiceClient(core)),
		bothyv1.RegisterChannelServiceHandlerClient(ctx, mux, bothyv1.NewChannelServiceClient(core)),
		bothyv1.RegisterThreadServiceHandlerClient(ctx, mux, bothyv1.NewThreadServiceClient(core)),
		bothyv1.RegisterMessageServiceHandlerClient(ctx, mux, bothyv1.NewMessageServiceClient(core)),
		bothyv1.RegisterEventServiceHandlerClient(ctx, mux, bothyv1.NewEventServiceClient(core)),

		// The mux tries routes in reverse order of registration. So server-sent events replace the generated
		// handler of the stream, and webhook posts, the hot path, match first.
		mux.HandlePath(http.MethodGet, eventStreamPath, g.serveEvents),
		mux.HandlePath(http.MethodGet, openAPIPath, serveOpenAPI),
		bothyv1.RegisterHookServiceHandlerClient(ctx, mux, bothyv1.NewHookServiceClient(core)),
	)
	return &router{gateway: g, api: mux, fallback: fallback, proxies: proxies}, err
}

// Internal returns the handler of the internal listener. It serves only webhook posts, trusts no proxy,
// and passes paths outside the API to fallback.
func (g *Gateway) Internal(ctx context.Context, fallback http.Handler) (http.Handler, error) {
	mux := g.newMux()
	err := bothyv1.RegisterHookServiceHandlerClient(ctx, mux, bothyv1.NewHookServiceClient(g.Core))
	return &router{gateway: g, api: mux, fallback: fallback}, err
}
