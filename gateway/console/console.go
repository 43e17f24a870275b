// Package console is the web client: pages rendered on the server, and a little script.
//
// It has no rights of its own. A page is a template that reads what it shows through the methods of a
// visit, and a form is one RPC whose inputs are named after the fields of its request. Both call the
// generated gRPC clients with the session in the visitor's cookie.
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
	// PublicURL is where browsers reach the instance. With https, the cookie never travels without TLS.
	PublicURL string
	// NotFound answers an unknown path for clients that are not browsers.
	NotFound http.HandlerFunc
	// FormLimit bounds a posted form.
	FormLimit call.Limit
}

type console struct {
	Options
	api     clients
	actions map[string]action
	secure  bool
}

// pages maps each address to the template that fills the main part of the layout.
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

// fragments are the parts that the script fetches into a page.
var fragments = map[string]string{
	"/threads/{id}/history":  "history",
	"/messages/{id}/edit":    "editor",
	"/webhooks/{id}/arrival": "arrival",
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; worker-src 'self'; style-src 'self'; " +
	"img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// New returns the console. Each request must carry the [call.Info] that the edge gives it.
func New(opts Options) (http.Handler, error) {
	public, err := url.Parse(opts.PublicURL)
	if err != nil {
		return nil, fmt.Errorf("server.public_url: %w", err)
	}
	c := &console{Options: opts, api: newClients(asVisitor{opts.Core}), secure: public.Scheme == "https"}
	c.actions = c.api.actions()

	// A proxy may change Host, and an older browser sends only Origin to compare with it.
	origins := http.NewCrossOriginProtection()
	if err := origins.AddTrustedOrigin(public.Scheme + "://" + public.Host); err != nil {
		return nil, fmt.Errorf("server.public_url: %w", err)
	}

	mux, notFound := http.NewServeMux(), c.handle((*visit).notFound)
	for route, name := range pages {
		mux.Handle("GET "+route, c.handle(func(v *visit) error { return v.page(name) }))
	}
	for route, name := range fragments {
		mux.Handle("GET "+route, c.handle(func(v *visit) error { return v.fragment(name) }))
	}
	mux.Handle("GET /{$}", c.handle((*visit).home))
	mux.Handle("GET /sign-in", c.handle((*visit).signInPage))
	mux.Handle("GET /messages/{id}", c.handle((*visit).findMessage))
	mux.Handle("GET /live", c.handle((*visit).live))
	mux.Handle("GET /static/{version}/{file}", c.handle((*visit).asset))
	mux.Handle("POST /do/{action}", origins.Handler(c.handle((*visit).act)))
	mux.Handle("/", notFound)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if r.URL.Path != path.Clean(r.URL.Path) { // The mux would redirect, and so repeat a path that may hold a token.
			notFound.ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	}), nil
}
