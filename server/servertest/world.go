package servertest

import (
	"maps"
	"net/http"
	"path"
	"strings"
)

// Password is that of every user that [Node.User] creates.
const Password = "EXAMPLE-password"

// Channel is a channel with its space and, unless it is a forum, its main thread.
type Channel struct{ ID, Space, Thread string }

// Hook is an incoming webhook.
type Hook struct{ ID, App, URL string }

// Token returns the last segment of the URL.
func (h Hook) Token() string { return path.Base(h.URL) }

// BearerURL returns the URL without the token.
func (h Hook) BearerURL() string { return strings.TrimSuffix(h.URL, "/"+h.Token()) }

// Alerts returns the channel that the first start created.
func (n *Node) Alerts() Channel {
	n.T.Helper()
	c := n.Owner().Get("/channels?name=alerts").Want(http.StatusOK)
	return Channel{c.Text("items.0.id"), c.Text("items.0.space_id"), c.Text("items.0.main_thread_id")}
}

// Channel creates a channel of the kind "text" or "forum" beside [Node.Alerts].
func (n *Node) Channel(name, kind string) Channel {
	n.T.Helper()
	space := n.Alerts().Space
	c := n.Owner().Post("/spaces/"+space+"/channels", J{"name": name, "kind": kind}).Want(http.StatusCreated)
	return Channel{c.Text("id"), space, c.Text("main_thread_id")}
}

// User creates a user without grants and signs in as that user.
func (n *Node) User(handle string) *Client {
	n.T.Helper()
	name := strings.ToUpper(handle[:1]) + handle[1:]
	n.Owner().Post("/users", J{"handle": handle, "display_name": name, "password": Password}).Want(http.StatusCreated)
	return n.SignIn(handle, Password)
}

// Grant gives a principal a level on a channel, and returns the grant's id.
func (n *Node) Grant(subject string, on Channel, level string, capabilities ...string) string {
	n.T.Helper()
	return n.Owner().Post("/grants", J{
		"subject_id": subject, "target_kind": "channel", "target_id": on.ID, "level": level, "capabilities": capabilities,
	}).Want(http.StatusCreated).Text("id")
}

// Hook creates an incoming webhook. settings may be nil.
func (n *Node) Hook(in Channel, settings J) Hook {
	n.T.Helper()
	request := J{"name": "Monitor"}
	maps.Copy(request, settings)
	h := n.Owner().Post("/channels/"+in.ID+"/incoming-webhooks", request).Want(http.StatusCreated)
	return Hook{h.Text("webhook.id"), h.Text("webhook.app_id"), h.Text("url")}
}
