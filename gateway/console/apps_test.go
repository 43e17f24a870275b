//go:build extended

package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

func TestInstallAnAppAndRunItsSubscription(t *testing.T) {
	receiver := outgoingtest.Start(t)
	n := servertest.Start(t, receiver.Allow)
	thread := n.Alerts().Thread
	b := asOwner(t, n, "/apps/new")
	b.click("a", "paste its manifest")
	b.fill("[name=manifest]", `{"slug": "pager",}`)
	b.click("button", "Review")
	b.see("[name=manifest] + .error", "line 1")
	b.fill("[name=manifest]", script("%s", J{
		"slug": "pager", "name": "Pager" + tail(), "description": "Wakes whoever is on call." + tail(), "events": []string{"message.created"},
		"scopes":   J{"required": []string{"messages:read", "events:subscribe"}, "optional": []string{"messages:write"}},
		"delivery": J{"mode": "webhook", "events_url": receiver.URL + "/events"},
	}))
	b.click("button", "Review")
	b.see("#review", "Read every message")
	b.see("#review b", receiver.Host)
	b.inspect("review")
	b.click("button", "Install")
	b.see("h1", "Pager"+tail())
	n.Owner().Get("/apps").Has("items.1.granted_scopes.#", "2")

	b.click("summary", "Give access")
	b.choose("[name=target_id]", "#alerts")
	b.click("button", "Give access")
	b.see("#toast", "Access given")
	b.click("a", receiver.Host)
	b.click("button", "Create a signing secret")
	first := b.text("#result pre")
	b.click("button", "Done")
	b.click("button", "Rotate the secret")
	b.confirm()
	secret := b.text("#result pre")
	b.click("button", "Done")

	b.click("button", "Send a test")
	b.see("#test", "took the test")
	verifier, err := standardwebhooks.NewWebhook(secret)
	if got := receiver.Wait(1)[0]; err != nil || secret == first || verifier.Verify(got.Body, got.Header) != nil {
		t.Errorf("the secret that was shown is not new or does not verify: %v", err)
	}

	wantDelivered := func(count int, text string) {
		t.Helper()
		if got := receiver.Wait(count)[count-1].Text(); got != text {
			t.Fatalf("request %d has %q, want %q", count, got, text)
		}
	}
	b.click("button", "Pause")
	b.see("#summary", "An owner paused it")
	say(n.Owner(), thread, "one")
	b.see(".figures div", "Backlog1")
	b.click("button", "Resume")
	wantDelivered(2, "one")
	b.click("#deliveries button", "Redeliver")
	wantDelivered(3, "one")

	receiver.Answer(outgoingtest.Status(http.StatusGone))
	say(n.Owner(), thread, "two")
	b.see("#summary", "410 Gone")
	b.inspect("disabled")
	say(n.Owner(), thread, "missed")
	receiver.Answer(outgoingtest.Status(http.StatusNoContent))
	b.click("button", "Enable")
	arrivals := func() (count int) {
		for _, r := range receiver.Requests() {
			if r.Text() == "missed" {
				count++
			}
		}
		return count
	}
	servertest.Eventually(t, "the catch-up", func() bool { return arrivals() == 1 })

	b.see("#toast", "Enabled")
	b.click("summary", "Replay")
	eval[string](b, `document.querySelector("[name=since]").value = %s`, time.Now().AddDate(0, 0, -2).Format("2006-01-02T15:04"))
	b.click("button", "Replay")
	servertest.Eventually(t, "the replay", func() bool { return arrivals() == 2 })

	b.see("#toast", "Replay started")
	subscription := "/webhooks/" + strings.TrimPrefix(eval[string](b, "location.pathname"), "/subscriptions/")
	for _, channels := range []string{"1", "0"} {
		b.open(strings.Replace(subscription, "webhooks", "subscriptions", 1))
		b.click("summary", "Settings")
		b.click("[name=channel_ids]", "")
		b.fill("[name=headers]", "X-Team: EXAMPLE")
		b.click("button", "Save")
		b.see("#toast", "Subscription saved")
		n.Owner().Get(subscription).Has("channel_ids.#", channels, "header_names.0", "X-Team")
	}
	b.click("#deliveries th a", "message.created")
	b.see("h2", "Attempts")
}

func TestDescribeAnApp(t *testing.T) {
	receiver := outgoingtest.Start(t)
	n := servertest.Start(t, receiver.Allow)
	b := asOwner(t, n, "/apps/new")
	b.fill("[name='manifest.name']", hostile)
	b.fill("[name='manifest.slug']", "Not A Handle")
	for _, box := range []string{"messages:read", "events:subscribe", "message.created"} {
		b.click("[value='"+box+"']", "")
	}
	b.click("button", "Review")
	b.click("button", "Install")
	b.see("[name='manifest.slug'] + .error", "lower-case")
	b.fill("[name='manifest.slug']", "relay")
	b.miss("button", "Install") // What was reviewed is no longer what would be installed.
	b.click("button", "Review")
	b.click("button", "Install")

	b.click("summary", "Add a subscription")
	b.fill("[name=url]", "https://receiver.example.com/events")
	b.click("button", "Subscribe")
	b.see(".error", "webhook.allowed_hosts")
	b.fill("[name=url]", receiver.URL)
	b.click("button", "Subscribe")
	b.see("#result pre", "whsec_")
	b.click("button", "Done")
	b.click("button", "Uninstall")
	b.confirm()
	b.see("h1", "Apps")
	b.miss(".row", "relay")
}

func TestMaintenance(t *testing.T) {
	n := servertest.Start(t)
	b := asOwner(t, n, "/instance")
	b.click("button", "Start maintenance")
	b.confirm()
	b.see(".banner", "maintenance")
	b.click("#sidebar a", "alerts")
	b.fill("#composer textarea", "kept")
	b.enter()
	b.see("#composer .error", "paused all writes")
	b.click("#sidebar a", "Instance")
	b.click("button", "End maintenance")
	b.miss(".banner", "maintenance")
	b.click("#sidebar a", "alerts")
	b.click("#composer .primary", "") // The draft has waited.
	b.see(".message", "kept")
}
