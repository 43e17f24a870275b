package cli_test

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"example.com/bothy/server/servertest"
)

func TestAccessCanBeTakenAwayInMaintenance(t *testing.T) {
	n := servertest.Start(t)
	sh := atServer(t, n)
	n.Grant(n.User("sam").ID, n.Alerts(), "read")
	sh.ok("token", "create", "ci")
	sh.ok("webhook", "create", "alerts", "Backup")
	sh.ok("agent", "create", "triage")
	sh.piping(`{"slug": "pager", "name": "Pager", "scopes": {"required": ["messages:read"]}}`).ok("app", "install", "-")
	sh.ok("instance", "maintenance", "on")
	n.Clock.Advance(n.Config.Auth.StepUpMaxAge + time.Minute) // So that the commands also have to step up.

	sh.ok("token", "revoke", "ci")
	sh.ok("grant", "delete", "sam/alerts")
	sh.ok("webhook", "revoke", "Backup")
	sh.ok("user", "disable", "sam")
	sh.ok("app", "suspend", "pager")
	sh.ok("app", "uninstall", "pager")
	sh.ok("agent", "delete", "triage")
	sh.fails(7, "", "user", "enable", "sam")

	saved, err := os.ReadFile(sh.saved("owner-session.json"))
	if err != nil {
		t.Fatal(err)
	}
	session := &servertest.Client{Node: n, Token: gjson.GetBytes(saved, "token").String()}
	session.Get("/me").Want(http.StatusOK)
	sh.ok("logout")
	session.Get("/me").Want(http.StatusUnauthorized)
}
