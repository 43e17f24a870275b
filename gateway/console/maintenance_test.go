package console_test

import (
	"net/http"
	"strings"
	"testing"

	"example.com/bothy/server/servertest"
)

func TestAccessCanBeTakenAwayInMaintenance(t *testing.T) {
	n := servertest.Start(t)
	owner, channel, sam := n.Owner(), n.Alerts(), n.User("sam")
	grant, hook := n.Grant(sam.ID, channel, "read"), n.Hook(channel, nil)
	token := owner.Post("/principals/"+owner.ID+"/tokens", servertest.J{"name": "ci"}).Want(http.StatusCreated).Text("token.id")
	agent := owner.Post("/agents", servertest.J{"handle": "triage", "display_name": "Triage"}).Want(http.StatusCreated).Text("id")
	app := owner.Get("/incoming-webhooks/" + hook.ID).Want(http.StatusOK).Text("app_id")
	p := signedIn(t, n)

	for _, step := range []struct{ page, action string }{
		{"/instance", "/do/SetMaintenance?enabled=true"},
		{"/account", "/do/RevokeToken?token_id=" + token},
		{"/access", "/do/DeleteGrant?grant_id=" + grant},
		{"/webhooks/" + hook.ID, "/do/RevokeIncomingWebhook?webhook_id=" + hook.ID},
		{"/people/" + sam.ID, "/do/DisableUser?user_id=" + sam.ID},
		{"/apps/" + app, "/do/SuspendApp?app_id=" + app},
		{"/apps/" + app, "/do/UninstallApp?app_id=" + app},
		{"/agents/" + agent, "/do/DeleteAgent?agent_id=" + agent},
		{"/account", "/do/DeleteSession"},
	} {
		if r := p.do(http.MethodGet, step.page, ""); !strings.Contains(r.body, step.action) {
			t.Errorf("%s (%d) has no form for %s", step.page, r.status, step.action)
		}
		if r := p.do(http.MethodPost, step.action, ""); r.status != http.StatusOK {
			t.Errorf("%s: %d %s", step.action, r.status, r.body)
		}
	}
	owner.Get("/instance").Has("maintenance", "true")
	(&servertest.Client{Node: n, Token: p.cookie.Value}).Get("/me").Want(http.StatusUnauthorized)
}
