// Package console is the web client: server-rendered pages with a little JavaScript.
//
// It has no privileges of its own. A page is a template that loads its data through the methods of a
// request, and a form is one RPC whose inputs are named after the fields of its request message. Both
// call the generated gRPC clients with the session from the user's cookie.
package console

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"

	"example.com/bothy/gateway"
	"example.com/bothy/server/api/call"
)

// Options configures the console.
type Options struct {
	Core   gateway.Core
	Logger *slog.Logger
	// PublicURL is where browsers reach the instance. With https, the session cookie is marked Secure.
	PublicURL string
	// NotFound answers an unknown path for clients that are not browsers.
	NotFound http.HandlerFunc
	// FormLimit is the maximum size of a posted form.
	FormLimit call.Limit
}

type console struct {
	Options
	api     clients
	actions map[string]action
	secure  bool
}

// pages maps each route to the template that fills the main part of the layout.
var pages = map[string]string{
	"/channels/{id}":              "channel",
	"/channels/{id}/threads":      "threads",
	"/channels/{id}/webhooks":     "webhooks",
	"/channels/{id}/webhooks/new": "new webhook",
	"/channels/{id}/access":       "channel access",
	"/channels/{id}/settings":     "channel settings",
	"/threads/{id}":               "thread",
	"/messages/{id}/reply":        "reply",
	"/webhooks":                   "all webhooks",
	"/webhooks/{id}":              "webhook",
	"/spaces":                     "spaces",
	"/spaces/{id}":                "space",
	"/spaces/{id}/access":         "space access",
	"/apps":                       "apps",
	"/apps/new":                   "new app",
	"/apps/{id}":                  "app",
	"/subscriptions/{id}":         "subscription",
	"/deliveries/{id}":            "delivery",
	"/people":                     "people",
	"/people/{id}":                "person",
	"/agents":                     "agents",
	"/agents/{id}":                "agent",
	"/access":                     "access",
	"/audit":                      "audit",
	"/instance":                   "instance",
	"/account":                    "account",
	"/reference":                  "reference",
}

// fragments maps each route to a template that the script fetches and inserts into a page.
var fragments = map[string]string{
	"/threads/{id}/history":  "history",
	"/messages/{id}/edit":    "editor",
	"/messages/{id}/replies": "reply count",
	"/webhooks/{id}/arrival": "arrival",
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; worker-src 'self'; style-src 'self'; " +
	"img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// New returns the console. Each request must carry the [call.Info] that the gateway attaches.
func New(opts Options) (http.Handler, error) {
	public, err := url.Parse(opts.PublicURL)
	if err != nil {
		return nil, fmt.Errorf("server.public_url: %w", err)
	}
	c := &console{Options: opts, api: newClients(sessionConn{opts.Core}), secure: public.Scheme == "https"}
	c.actions = c.api.actions()

	// Older browsers send only Origin, which is compared with Host, and a proxy may have rewritten Host.
	origins := http.NewCrossOriginProtection()
	if err := origins.AddTrustedOrigin(public.Scheme + "://" + public.Host); err != nil {
		return nil, fmt.Errorf("server.public_url: %w", err)
	}

	mux, notFound := http.NewServeMux(), c.handle((*request).notFound)
	for route, name := range pages {
		mux.Handle("GET "+route, c.handle(func(r *request) error { return r.page(name) }))
	}
	for route, name := range fragments {
		mux.Handle("GET "+route, c.handle(func(r *request) error { return r.fragment(name) }))
	}
	mux.Handle("GET /{$}", c.handle((*request).home))
	mux.Handle("GET /sign-in", c.handle((*request).signInPage))
	mux.Handle("GET /messages/{id}", c.handle((*request).findMessage))
	mux.Handle("GET /live", c.handle((*request).live))
	mux.Handle("GET /static/{version}/{file}", c.handle((*request).asset))
	mux.Handle("POST /do/{action}", origins.Handler(c.handle((*request).handleForm)))
	mux.Handle("/", notFound)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if r.URL.Path != path.Clean(r.URL.Path) { // The mux would redirect, echoing a path that may contain a token.
			notFound.ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	}), nil
}
