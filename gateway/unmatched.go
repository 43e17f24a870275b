package gateway

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

// NotFound answers a request whose path matches no route.
func (g *Gateway) NotFound(w http.ResponseWriter, r *http.Request) {
	g.unmatched(w, r, fault.ErrNotFound)
}

func (g *Gateway) methodNotAllowed(w http.ResponseWriter, r *http.Request) {
	allowed := allowedMethods(r.URL.Path)
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	g.unmatched(w, r, fault.New(fault.MethodNotAllowed, "This path takes "+strings.Join(allowed, " or ")+". "+openAPIPath+" lists every operation."))
}

// unmatched answers a request that never reaches the chain, and logs it as the chain would. The path is
// left out of the log because it may contain a token.
func (g *Gateway) unmatched(w http.ResponseWriter, r *http.Request, f *fault.Error) {
	info := call.From(r.Context())
	g.Logger.InfoContext(r.Context(), "request", "http.route", "unmatched", "http.response.status_code", f.Code.Status(),
		"correlation_id", info.CorrelationID, "client.address", info.ClientIP.String())
	writeProblem(w, r, f)
}

// allowedMethods returns the methods that have a route for path, sorted. The mux knows them but does not say.
func allowedMethods(path string) []string {
	var methods []string
	segments := strings.Split(path, "/")
	for _, r := range routes() {
		if slices.EqualFunc(r.segments, segments, matchesSegment) {
			methods = append(methods, r.method)
		}
	}
	slices.Sort(methods)
	return slices.Compact(methods)
}

func matchesSegment(pattern, segment string) bool {
	return pattern == segment || strings.HasPrefix(pattern, "{")
}

type route struct {
	method   string
	segments []string
}

// routes reads the HTTP rules of every RPC. Only a 405 needs them, so they are read on first use.
var routes = sync.OnceValue(func() []route {
	all := []route{{http.MethodGet, strings.Split(openAPIPath, "/")}}
	protoregistry.GlobalFiles.RangeFilesByPackage("bothy.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				method, pattern := call.Binding(proto.GetExtension(methods.Get(j).Options(), annotations.E_Http).(*annotations.HttpRule))
				all = append(all, route{method, strings.Split(pattern, "/")})
			}
		}
		return true
	})
	return all
})
