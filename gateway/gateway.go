// Package gateway is the HTTP edge: the generated REST facade, problem documents and server-sent events.
// It decides nothing. Each request becomes a gRPC call, which passes the same chain as any other.
package gateway

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/openapi"
	"example.com/bothy/server/api/admission"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault/rpcerr"
	"example.com/bothy/server/base/memo"
)

const apiRoot = "/api/v1"

// Core is the API in this process: a connection for the generated clients, and its one stream.
type Core interface {
	grpc.ClientConnInterface
	// WatchEvents yields batches, of which the first has no events, until the context ends or it yields an error.
	WatchEvents(context.Context, *bothyv1.WatchEventsRequest) iter.Seq2[*bothyv1.WatchEventsResponse, error]
}

// Options configures a [Gateway].
type Options struct {
	Core   Core
	Logger *slog.Logger
	// MaxJSONDepth bounds the nesting of a body.
	MaxJSONDepth int
	// Bodies bounds the large bodies that are in memory at once.
	Bodies *admission.Bodies
}

// Gateway makes the handlers of the HTTP listeners.
type Gateway struct {
	Options
	// encoded spares the streams that keep up from each encoding the same batch.
	encoded memo.Last[*bothyv1.WatchEventsResponse, []byte]
}

// New returns a gateway.
func New(opts Options) *Gateway { return &Gateway{Options: opts} }

// Public serves the whole API behind the given proxies, and leaves every other path to rest.
func (g *Gateway) Public(ctx context.Context, proxies []netip.Prefix, rest http.Handler) (http.Handler, error) {
	mux, core := g.newMux(), g.Core
	// The mux tries the latest route first, so the hooks come last.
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
		mux.HandlePath(http.MethodGet, apiRoot+"/events/stream", g.serveEvents),
		mux.HandlePath(http.MethodGet, apiRoot+"/openapi.json", serveOpenAPI),
		bothyv1.RegisterHookServiceHandlerClient(ctx, mux, bothyv1.NewHookServiceClient(core)),
	)
	return g.edge(mux, proxies, rest), err
}

// Internal serves only the two post operations, believes no proxy, and leaves other paths to rest.
func (g *Gateway) Internal(ctx context.Context, rest http.Handler) (http.Handler, error) {
	mux := g.newMux()
	return g.edge(mux, nil, rest), bothyv1.RegisterHookServiceHandlerClient(ctx, mux, bothyv1.NewHookServiceClient(g.Core))
}

func (g *Gateway) newMux() *runtime.ServeMux {
	return runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, answerMarshaler{&runtime.HTTPBodyMarshaler{Marshaler: &runtime.JSONPb{MarshalOptions: call.JSON}}}),
		runtime.WithDisablePathLengthFallback(), // It would read a form before any check.
		runtime.WithForwardResponseOption(writeStatus),
		runtime.WithForwardResponseRewriter(chooseBody),
		runtime.WithErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
			writeProblem(w, r, rpcerr.Decode(err))
		}),
		runtime.WithRoutingErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, status int) {
			g.unmatched(w, r, status)
		}),
	)
}

// edge makes the [call.Info] of each request, and holds its body back until the chain asks for it.
func (g *Gateway) edge(api http.Handler, proxies []netip.Prefix, rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := call.New(call.ClientIP(r.RemoteAddr, r.Header, proxies), r.Header, w.Header())
		inner := r.WithContext(call.With(r.Context(), e))

		path := r.URL.Path
		if strings.HasPrefix(path, "/hooks/") { // Rocket.Chat's clients build this path themselves.
			path = apiRoot + path
		}
		if !strings.HasPrefix(path, "/api/") {
			rest.ServeHTTP(w, inner)
			return
		}
		r.URL.Path, r.URL.RawPath = strings.TrimSuffix(path, "/"), ""

		b := &body{gateway: g, request: r}
		defer b.finish(w)
		// The generated handlers would read the body and judge the headers before any check.
		e.Load, inner.Body, inner.Header = b.load, http.NoBody, nil
		if strings.HasPrefix(path, apiRoot+"/hooks/") { // Senders add all sorts of things to a URL.
			inner.PostForm, inner.Form = noForm, noForm
			if r.URL.RawQuery != "" {
				inner.Form = url.Values{"wait": {strings.ToValidUTF8(r.URL.Query().Get("wait"), "")}}
			}
		}
		w.Header()["Cache-Control"], w.Header()["X-Content-Type-Options"] = noStore, noSniff
		api.ServeHTTP(w, inner)
	})
}

var (
	noStore, noSniff = []string{"no-store"}, []string{"nosniff"}
	noForm           = url.Values{}
)

func writeStatus(ctx context.Context, w http.ResponseWriter, _ proto.Message) error {
	e := call.From(ctx)
	switch {
	case e.Status == http.StatusNoContent:
		w.Header().Del("Content-Type")
	case e.Text != "":
		w.Header().Set("Content-Type", "text/plain")
	}
	w.WriteHeader(e.Status)
	return nil
}

// chooseBody has the signature that the mux asks for.
func chooseBody(ctx context.Context, answer proto.Message) (any, error) {
	if text := call.From(ctx).Text; text != "" {
		return &httpbody.HttpBody{Data: []byte(text)}, nil
	}
	return answer, nil
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request, _ map[string]string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(openapi.Document)
}
