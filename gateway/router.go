package gateway

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"example.com/bothy/server/api/call"
)

const (
	apiRoot         = "/api/v1"
	eventStreamPath = apiRoot + "/events/stream"
	openAPIPath     = apiRoot + "/openapi.json"
	// hooksPrefix is served both under apiRoot and at the top level, where Rocket.Chat clients expect it.
	hooksPrefix = "/hooks/"
)

// Every request shares these values, to save allocations. Nothing may modify them.
var (
	noStore = []string{"no-store"}
	noSniff = []string{"nosniff"}
	noForm  = url.Values{}
)

// router is the top handler of a listener. It attaches a [call.Info] to each request, and sends the request
// to the API or to the fallback.
type router struct {
	gateway       *Gateway
	api, fallback http.Handler
	proxies       []netip.Prefix
}

// ServeHTTP implements [http.Handler].
func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info := call.New(call.ClientIP(r.RemoteAddr, r.Header, rt.proxies), r.Header, w.Header())
	inner := r.WithContext(call.With(r.Context(), info))

	path, ok := apiPath(r.URL.Path)
	if !ok {
		rt.fallback.ServeHTTP(w, inner)
		return
	}
	inner.URL.Path, inner.URL.RawPath = path, ""

	// The generated handlers would read the body and reject odd headers before authentication, so they get
	// neither. The chain takes the headers from info, and loads the body once it knows the caller.
	body := &lazyBody{gateway: rt.gateway, request: r}
	defer body.finish(w)
	info.Load = body.load
	inner.Body, inner.Header = http.NoBody, nil
	if strings.HasPrefix(path, apiRoot+hooksPrefix) {
		inner.Form, inner.PostForm = hookQuery(r.URL), noForm
	}

	w.Header()["Cache-Control"], w.Header()["X-Content-Type-Options"] = noStore, noSniff
	rt.api.ServeHTTP(w, inner)
}

// apiPath returns the canonical form of a path, and whether it belongs to the API.
func apiPath(path string) (canonical string, ok bool) {
	if strings.HasPrefix(path, hooksPrefix) {
		path = apiRoot + path
	}
	return strings.TrimSuffix(path, "/"), strings.HasPrefix(path, "/api/")
}

// hookQuery keeps the one query parameter that a webhook post has. Senders append their own, and a
// malformed one must not cost an alert.
func hookQuery(u *url.URL) url.Values {
	if u.RawQuery == "" {
		return noForm
	}
	return url.Values{"wait": {strings.ToValidUTF8(u.Query().Get("wait"), "")}}
}
