package gateway

import (
	"context"
	"io"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/gen/openapi"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault/rpcerr"
)

// newMux returns a grpc-gateway mux that writes responses and errors as the API specifies them.
func (g *Gateway) newMux() *runtime.ServeMux {
	marshaler := writeOnlyMarshaler{&runtime.HTTPBodyMarshaler{Marshaler: &runtime.JSONPb{MarshalOptions: call.JSON}}}
	return runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, marshaler),
		runtime.WithDisablePathLengthFallback(), // The fallback would read a form before authentication.
		runtime.WithForwardResponseOption(writeStatus),
		runtime.WithForwardResponseRewriter(chooseBody),
		runtime.WithErrorHandler(writeCallError),
		runtime.WithRoutingErrorHandler(g.writeRoutingError),
	)
}

// writeOnlyMarshaler gives the generated handlers an empty body to decode. [lazyBody] decodes the real one.
type writeOnlyMarshaler struct{ runtime.Marshaler }

// NewDecoder implements [runtime.Marshaler].
func (writeOnlyMarshaler) NewDecoder(io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(any) error { return io.EOF })
}

// writeStatus sends the status that the call chose. The mux would always send 200.
func writeStatus(ctx context.Context, w http.ResponseWriter, _ proto.Message) error {
	info := call.From(ctx)
	switch {
	case info.Status == http.StatusNoContent:
		w.Header().Del("Content-Type")
	case info.Text != "":
		w.Header().Set("Content-Type", "text/plain")
	}
	w.WriteHeader(info.Status)
	return nil
}

// chooseBody replaces the response with plain text if the call set some, such as the "ok" that Slack clients expect.
func chooseBody(ctx context.Context, response proto.Message) (any, error) {
	if text := call.From(ctx).Text; text != "" {
		return &httpbody.HttpBody{Data: []byte(text)}, nil
	}
	return response, nil
}

func writeCallError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	writeProblem(w, r, rpcerr.Decode(err))
}

func (g *Gateway) writeRoutingError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, status int) {
	if status == http.StatusMethodNotAllowed {
		g.methodNotAllowed(w, r)
	} else {
		g.NotFound(w, r)
	}
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request, _ map[string]string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(openapi.Document)
}
