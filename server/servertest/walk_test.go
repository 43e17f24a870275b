package servertest

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/bothy/server/ops/config"
)

func TestMain(m *testing.M) { Main(m) }

// Client.Do holds each of these answers to the document.
func TestEveryOperationIsServedAsDeclared(t *testing.T) {
	n := Start(t)
	alerts, owner := n.Alerts(), n.Owner()
	hook := n.Hook(alerts, J{"expect_every": "60s"})
	known := strings.NewReplacer(
		"{space_id}", alerts.Space, "{channel_id}", alerts.ID, "{thread_id}", alerts.Thread, "{user_id}", owner.ID, "{principal_id}", owner.ID,
		"{webhook_id}", hook.ID, "{app_id}", hook.App, "{message_id}", n.Anonymous().Post(hook.URL, "Hello").Want(http.StatusCreated).Text("message_id"),
	)
	parameter := regexp.MustCompile(`\{\w+\}`)
	const unknown = "01900000-0000-7000-8000-000000000000"

	paths := theContract().root.at("paths")
	for pattern := range paths.members {
		path := strings.TrimPrefix(pattern, "/api/v1")
		for method := range paths.at(pattern).members {
			if a := n.Anonymous().Do(strings.ToUpper(method), parameter.ReplaceAllString(path, unknown), nil); a.Status == http.StatusMethodNotAllowed {
				t.Errorf("%s %s is not served", method, pattern)
			}
			if path := known.Replace(path); method == "get" && !strings.Contains(path, "{") && path != "/events/stream" {
				owner.Get(path).Want(http.StatusOK)
			}
		}
	}
}

func TestDeliveriesAreSentAsDeclared(t *testing.T) {
	var received atomic.Int32
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := ConformsAsDelivery(r.Header, body); err != nil {
			t.Errorf("%v: %s", err, body)
		}
		received.Add(1)
	}))
	t.Cleanup(receiver.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	n := Start(t, func(c *config.Config) {
		c.Webhook.AllowedHosts = []string{receiver.Listener.Addr().String()}
		c.Egress = config.Egress{CAFile: ca, AllowedCIDRs: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}
	})

	owner, scopes := n.Owner(), []string{"events:subscribe", "messages:read"}
	types := []string{"channel.created", "message.created", "thread.created", "message.updated", "thread.moved", "message.deleted", "channel.updated", "channel.archived"}
	app := owner.Post("/apps", J{
		"manifest": J{"slug": "tracker", "name": "Tracker", "scopes": J{"required": scopes}, "events": types}, "granted_scopes": scopes,
	}).Want(http.StatusCreated).Text("id")
	owner.Post("/grants", J{"subject_id": app, "target_kind": "space", "target_id": n.Alerts().Space, "level": "read"}).Want(http.StatusCreated)
	subscription := owner.Post("/apps/"+app+"/webhooks", J{"url": receiver.URL, "event_types": types}).Want(http.StatusCreated).Text("subscription.id")

	channel := n.Channel("general", "text")
	message := owner.Post("/threads/"+channel.Thread+"/messages", J{"content_md": "Hello"}).Want(http.StatusCreated).Text("id")
	thread := owner.Post("/channels/"+channel.ID+"/threads", J{"title": "Topic", "parent_message_id": message}).Want(http.StatusCreated).Text("thread.id")
	owner.Do(http.MethodPatch, "/messages/"+message, J{"content_md": "Hello again"}).Want(http.StatusOK)
	owner.Post("/threads/"+thread+"/move", J{"target_channel_id": n.Alerts().ID}).Want(http.StatusOK)
	owner.Do(http.MethodDelete, "/messages/"+message, nil).Want(http.StatusNoContent)
	owner.Do(http.MethodPatch, "/channels/"+channel.ID, J{"topic": "Anything"}).Want(http.StatusOK)
	owner.Post("/channels/"+channel.ID+"/archive", nil).Want(http.StatusNoContent)
	owner.Post("/webhooks/"+subscription+"/test", nil).Want(http.StatusOK)
	Eventually(t, "every type and the test", func() bool { return int(received.Load()) > len(types) })

	delivery := owner.Get("/webhooks/" + subscription + "/deliveries").Want(http.StatusOK).Text("items.0.id")
	owner.Get("/webhook-deliveries/" + delivery + "/attempts").Want(http.StatusOK)
}
