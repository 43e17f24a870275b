package server_test

import (
	"testing"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/ops/instance"
)

func TestMaintenance(t *testing.T) {
	a := start(t)
	b := a.Join()
	owner, alerts := on(b, a.Owner()), a.Alerts()
	say(owner, alerts.Thread, "Before")
	put(a.Owner(), "/instance/maintenance", J{}).Want(400).Has("errors.0.pointer", "/enabled")
	put(a.Owner(), "/instance/maintenance", J{"enabled": true}).Want(200).Has("maintenance", "true")

	for _, r := range routes() {
		if !r.needsToken() || r.IsStreamingServer() {
			continue
		}
		got := owner.Do(r.method, r.path(nothing), nil)
		reads := r.policy.GetRate() == bothyv1.RateClass_RATE_CLASS_READ
		paused := got.Status == 503 && got.Text("code") == "maintenance" && got.Header.Get("Retry-After") != ""
		if want := !reads && r.Name() != "StepUp" && r.Name() != "SetMaintenance"; paused != want {
			t.Errorf("%s: got %d %s", r.Name(), got.Status, got.Body)
		}
	}
	owner = b.SignIn(instance.OwnerHandle, b.File(instance.OwnerPasswordFile))
	owner.Get("/instance").Want(200).Has("maintenance", "true")
	put(owner, "/instance/maintenance", J{"enabled": false}).Want(200)
	say(a.Owner(), alerts.Thread, "After")
	wantList(t, "messages", contents(owner, alerts.Thread), "After", "Before")
}
