package server_test

import (
	"slices"
	"strings"
	"testing"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

func TestMaintenance(t *testing.T) {
	a := start(t)
	b := a.Join()
	owner, alerts := on(b, a.Owner()), a.Alerts()
	say(owner, alerts.Thread, "Before")
	put(a.Owner(), "/instance/maintenance", J{}).Want(400).Has("errors.0.pointer", "/enabled")
	put(a.Owner(), "/instance/maintenance", J{"enabled": true}).Want(200).Has("maintenance", "true")

	open := strings.Fields(`StepUp SetMaintenance RevokeToken DisableUser UpdateUser ResetPassword ChangePassword CreateGrant DeleteGrant
		RevokeIncomingWebhook RotateIncomingWebhook SuspendApp UninstallApp SetAppScopes DeleteAgent
		UpdateWebhookSubscription DeleteWebhookSubscription RotateSigningKey`)
	for _, r := range routes() {
		if !r.needsToken() || r.IsStreamingServer() || r.Name() == "DeleteSession" {
			continue
		}
		got := owner.Do(r.method, r.path(nothing), nil)
		reads := r.policy.GetRate() == bothyv1.RateClass_RATE_CLASS_READ
		paused := got.Status == 503 && got.Text("code") == "maintenance" && got.Header.Get("Retry-After") != ""
		if want := !reads && !slices.Contains(open, string(r.Name())); paused != want {
			t.Errorf("%s: got %d %s", r.Name(), got.Status, got.Body)
		}
	}
	owner = b.SignIn(instance.OwnerHandle, b.File(instance.OwnerPasswordFile))
	owner.Get("/instance").Want(200).Has("maintenance", "true")
	put(owner, "/instance/maintenance", J{"enabled": false}).Want(200)
	say(a.Owner(), alerts.Thread, "After")
	wantList(t, "messages", contents(owner, alerts.Thread), "After", "Before")
}

func TestDuringMaintenanceAccessCanBeTakenAwayButNotGiven(t *testing.T) {
	n := start(t, func(c *config.Config) { c.Webhook.AllowedHosts = []string{"hooks.example.com"} })
	owner, alerts := n.Owner(), n.Alerts()
	sam, robin, alex, agent := member(n, "sam", alerts, "write", "manage"), n.User("robin"), n.User("alex"), newAgent(n)
	script, hook, granted := tokenFor(sam, sam.ID), n.Hook(alerts, nil), n.Grant(robin.ID, alerts, "read")
	patch(owner, "/users/"+alex.ID, J{"owner": true}).Want(200)
	manifest := J{"slug": "pager", "name": "Pager", "scopes": J{"optional": allScopes}, "events": []string{"message.created"}}
	app := "/apps/" + owner.Post("/apps", J{"manifest": manifest, "granted_scopes": allScopes}).Want(201).Text("id")
	subscribe := J{"url": "https://hooks.example.com/", "event_types": []string{"message.created"}}
	subscription := "/webhooks/" + owner.Post(app+"/webhooks", subscribe).Want(201).Text("subscription.id")
	grant := func(subject, level string, capabilities ...string) answer {
		return owner.Post("/grants", J{"subject_id": subject, "target_kind": "channel", "target_id": alerts.ID, "level": level, "capabilities": capabilities})
	}
	refused := func(a answer) { t.Helper(); a.Want(503).Has("code", "maintenance") }
	put(owner, "/instance/maintenance", J{"enabled": true}).Want(200)

	del(sam, "/tokens/"+sam.Get("/principals/"+sam.ID+"/tokens").Text("items.0.id")).Want(204)
	script.Get("/me").Want(401)
	grant(sam.ID, "read").Want(201)
	refused(grant(sam.ID, "write"))
	refused(grant(sam.ID, "read", "manage"))
	refused(grant(alex.ID, "read"))
	del(sam, "/sessions/current").Want(204)
	sam.Get("/me").Want(401)

	del(owner, "/grants/"+granted).Want(204)
	owner.Post("/users/"+robin.ID+"/disable", nil).Want(204)
	robin.Get("/me").Want(401)
	refused(owner.Post("/users/"+robin.ID+"/enable", nil))
	refused(patch(owner, "/users/"+alex.ID, J{"owner": false, "display_name": "Alexandra"}))
	patch(owner, "/users/"+alex.ID, J{"owner": false, "display_name": "Alex"}).Want(200)
	refused(patch(owner, "/users/"+alex.ID, J{"owner": true}))
	put(owner, "/users/"+alex.ID+"/password", J{"password": servertest.Password}).Want(204)
	alex.Get("/me").Want(401)

	patch(owner, subscription, J{"state": "paused"}).Want(200)
	refused(patch(owner, subscription, J{"state": "active"}))
	refused(patch(owner, subscription, J{"state": "paused", "url": "https://hooks.example.com/other"}))
	del(owner, subscription).Want(204)
	put(owner, app+"/scopes", J{"granted_scopes": []string{"messages:read"}}).Want(200)
	refused(put(owner, app+"/scopes", J{"granted_scopes": allScopes}))
	owner.Post(app+"/suspend", nil).Want(204)
	refused(owner.Post(app+"/resume", nil))
	owner.Post(app+"/uninstall", nil).Want(204)
	del(owner, "/agents/"+agent.ID).Want(204)
	owner.Post("/incoming-webhooks/"+hook.ID+"/rotate", J{}).Want(200)
	owner.Post(hook.URL, "Hello").Want(404)
	del(owner, "/incoming-webhooks/"+hook.ID).Want(204)
}
