package backup_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"example.com/bothy/server"
	"example.com/bothy/server/ops/backup"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

func TestSubscriptionsComeBackPausedAndGoOnAcrossTheJump(t *testing.T) {
	receiver := outgoingtest.Start(t)
	n := servertest.Start(t, receiver.Allow)
	alerts, scopes, events := n.Alerts(), []string{"events:subscribe", "messages:read"}, []string{"message.created"}
	manifest := servertest.J{"slug": "relay", "name": "Relay", "scopes": servertest.J{"required": scopes}, "events": events}
	app := n.Owner().Post("/apps", servertest.J{"manifest": manifest, "granted_scopes": scopes}).Want(http.StatusCreated).Text("id")
	n.Grant(app, alerts, "read")
	made := n.Owner().Post("/apps/"+app+"/webhooks", servertest.J{"url": receiver.URL, "event_types": events}).Want(http.StatusCreated)
	subscription := "/webhooks/" + made.Text("subscription.id")
	say := func(c *servertest.Client, text string) {
		c.Post("/threads/"+alerts.Thread+"/messages", servertest.J{"content_md": text}).Want(http.StatusCreated)
	}
	arrives := func(count int, text, secret string) {
		t.Helper()
		last := receiver.Wait(count)[count-1]
		verifier, _ := standardwebhooks.NewWebhook(secret)
		if err := verifier.Verify(last.Body, last.Header); err != nil || last.Text() != text {
			t.Fatalf("delivery %d is %q (%v), want %q", count, last.Text(), err, text)
		}
	}

	receiver.Answer(outgoingtest.Hang)
	say(n.Owner(), "under way")
	receiver.Wait(1)
	archive := take(t, n.Config)
	n.Owner().Do(http.MethodDelete, subscription, nil).Want(http.StatusNoContent)
	receiver.Answer(outgoingtest.Status(http.StatusNoContent))

	s := newSite(t)
	s.mustRestore(archive)
	owner := s.start(n)
	say(owner, "on the copy")
	owner.Get(subscription).Has("state", "paused")
	owner.Do(http.MethodPatch, subscription, servertest.J{"state": "active"}).Want(http.StatusOK)
	arrives(2, "under way", made.Text("hmac_secret"))
	arrives(3, "on the copy", made.Text("hmac_secret"))
	servertest.Eventually(t, "an empty queue", func() bool { return query(t, s.cfg, "SELECT 1 FROM webhook_queue") == "" })
	delivery := "/webhook-deliveries/" + owner.Get(subscription+"/deliveries").Text("items.0.id")
	owner.Get(delivery).Want(http.StatusOK).Has("status", "succeeded")
	owner.Get(delivery+"/attempts").Want(http.StatusOK).Has("items.#", "1")

	// The copy then loses its master key.
	_, _ = owner.Node.Stop(), os.Remove(filepath.Join(s.cfg.DataDir, backup.MasterEntry))
	var revoked instance.Revoked
	servertest.Eventually(t, "the reset, once the node has gone", func() bool {
		var err error
		_, revoked, err = server.Admin{Config: s.cfg}.ResetSecrets(t.Context(), func(instance.Loss) error { return nil })
		return err == nil
	})
	if revoked != (instance.Revoked{Subscriptions: 1}) {
		t.Errorf("got %+v, want one paused subscription", revoked)
	}
	owner = s.start(n)
	owner.Get(subscription).Has("state", "paused")
	resumed := owner.Do(http.MethodPatch, subscription, servertest.J{"state": "active", "rotate_hmac_secret": true}).Want(http.StatusOK)
	say(owner, "under the new key")
	arrives(4, "under the new key", resumed.Text("hmac_secret"))
}
