//go:build extended

package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

func TestAddAWebhook(t *testing.T) {
	n := servertest.Start(t)
	channel := n.Alerts()
	b := asOwner(t, n, "/")
	b.click("a", "Connect a tool")
	b.click(".senders a", "Alertmanager")
	name := "Alertmanager" + tail()
	b.fill("[name=name]", name)
	b.fill("[name=expect_every]", "soon")
	b.click("button", "Create")
	b.see("[name=expect_every] + .error", "a number and a unit")

	n.Clock.Advance(time.Hour)
	b.fill("[name=expect_every]", "1d 2h")
	b.click("button", "Create")
	b.fill("#step-up [name=password]", "wrong")
	b.enter()
	b.see("#step-up .error", "is wrong")
	b.inspect("step-up")
	b.fill("#step-up [name=password]", n.File(instance.OwnerPasswordFile))
	b.enter()
	hook := servertest.Hook{URL: b.text("#webhook-url pre")}
	b.see("#webhook-lines", "url: "+hook.BearerURL()+"\n")
	b.inspect("webhook-url")
	n.Owner().Get("/channels/"+channel.ID+"/incoming-webhooks").Has("items.1.name", name, "items.1.group_alerts", "true", "items.1.expect_every", "93600s")

	n.Anonymous().Post(hook.URL, `{"broken`).Want(http.StatusBadRequest)
	b.see("#arrival", "400")
	n.Anonymous().Post(hook.URL, alerts("firing", "DiskFull", "Disk is 94% full"+tail(), "db-2.example.com")).Want(http.StatusCreated)
	b.see("#arrival", "has arrived")
	b.see(".alert.bad", "DiskFull")
	b.click(".arrived", "")
	b.inspect("webhook-arrived")

	b.click("a", "Settings and template")
	b.see("#refusals", "400")
	b.fill("[name=body]", script(`{"service": %s}`, "shop"+tail()))
	b.fill("[name=template]", `"**" + escape(body.service`)
	b.see("[name=template] + .error", "column")
	const template = `"**" + escape(body.service) + "** is down"`
	b.fill("[name=template]", template)
	b.see("#preview strong", "shop"+tail())
	b.click("#settings button", "Save")
	b.see("#toast", "Webhook saved")
	b.click("button", "Save template") // Saving another form has not lost it.
	b.see("#toast", "Template saved")
	b.inspect("template")
	n.Owner().Get("/channels/"+channel.ID+"/incoming-webhooks").Has("items.1.template", template, "items.1.expect_every", "93600s")

	b.choose("[name=overlap]", "at once")
	b.click("button", "Make a new URL")
	b.confirm()
	rotated := b.text("#result #webhook-url pre")
	n.Anonymous().Post(hook.URL, J{"service": "shop"}).Want(http.StatusNotFound)
	n.Anonymous().Post(rotated, J{"service": "shop"}).Want(http.StatusCreated)
	b.click("button", "Done")
	b.until(`!document.body.textContent.includes("bothy_whi_")`)
	b.click("button", "Revoke webhook")
	b.confirm()
	b.see("h2", "Webhooks")
	n.Anonymous().Post(rotated, J{"service": "shop"}).Want(http.StatusNotFound)
}

func TestOwnAccount(t *testing.T) {
	n := servertest.Start(t)
	n.User("sam")
	b := newBrowser(t, n)
	b.open("/")
	b.signIn("sam", "wrong")
	b.see(".error", "is wrong")
	b.signIn("sam", servertest.Password)
	b.see("h1", "No channels yet")
	b.miss("#sidebar a", "People")

	b.click("a", "Your account")
	b.click("summary", "Create a token")
	b.fill("[name=name]", hostile)
	b.click("button", "Create token")
	token := &servertest.Client{Node: n, Token: b.text("#result pre")}
	token.Get("/me").Want(http.StatusOK).Has("handle", "sam")
	b.click("button", "Done")
	b.click("button", "Revoke")
	b.confirm()
	b.see("#toast", "Token revoked")
	token.Get("/me").Want(http.StatusUnauthorized)

	const password = " EXAMPLE pässword & more "
	b.fill("main [name=password]", "short")
	b.enter()
	b.see("[name=password] + .error", "8 characters")
	b.fill("main [name=password]", password)
	b.enter()
	b.see("#toast", "Password changed")

	b.click("button", "Set up")
	key := b.text("#result pre")
	b.see(".qr", "")
	b.inspect("totp")
	enterCode := func() {
		t.Helper()
		n.Clock.Advance(time.Minute) // A code counts once.
		code, err := totp.GenerateCode(key, n.Clock.Now())
		if err != nil {
			t.Fatal(err)
		}
		b.fill("[name=totp_code]", code)
		b.enter()
	}
	enterCode()
	b.see("#toast", "Two-step sign-in is on")

	n.Clock.Advance(time.Hour)
	b.click("button", "Turn off")
	b.confirm()
	b.fill("#step-up [name=password]", password)
	b.enter()
	b.see("#step-up [data-totp]", "Code")
	b.click("#step-up button", "Cancel")

	b.click("[aria-label='Sign out']", "")
	b.see("button", "Sign in")
	b.signIn("sam", password)
	enterCode()
	b.see("h1", "No channels yet")
}

func TestSetUpATeam(t *testing.T) {
	n := servertest.Start(t)
	b := asOwner(t, n, "/spaces")
	id := func() string { return eval[string](b, `location.pathname.split("/")[2]`) }
	add := func(what string, values ...string) string {
		t.Helper()
		b.click("summary", "Add "+what)
		for i := 0; i < len(values); i += 2 {
			b.fill("[name="+values[i]+"]", values[i+1])
		}
		b.enter()
		b.see("h1", values[1])
		return id()
	}
	space := add("a space", "name", "Shop "+hostile)
	b.fill("[name=name]", "builds "+hostile)
	b.enter()
	b.see("h1", "builds "+hostile)
	channel := id()

	b.click("#sidebar a", "People")
	add("a person", "display_name", "Robin "+hostile, "handle", "robin", "password", servertest.Password)
	b.click("summary", "Give access")
	b.choose("[name=target_id]", "All of Shop")
	b.choose("[name=level]", "trigger")
	b.click("button", "Give access")
	b.see("td", "trigger")
	robin := n.SignIn("robin", servertest.Password)
	robin.Get("/channels/"+channel).Want(http.StatusOK).Has("view.level", "trigger", "view.manage", "false")

	b.click("#sidebar a", "Agents")
	agent := add("an agent", "display_name", "Triage "+hostile, "handle", "triage")
	b.open("/spaces/" + space)
	b.choose("[name=agent_id]", "Triage")
	b.click("button", "Save")
	b.see("#toast", "Operator saved")
	n.Owner().Get("/spaces/"+space).Has("operator_id", agent)

	b.open("/channels/" + channel + "/access")
	b.click("summary", "Give access")
	b.choose("[name=subject_id]", "@triage")
	b.click("button", "Give access")
	b.see("th", "Triage")
	b.click("button", "Remove") // Robin's, which is the older.
	b.confirm()
	b.miss("th", "Robin")
	robin.Get("/channels/" + channel).Want(http.StatusNotFound)

	b.click(".tabs a", "Settings")
	b.fill("[name=retention]", "3M") // Months, to a person.
	b.click("button", "Save")
	b.see("[name=retention] + .error", "a number and a unit")
	b.fill("[name=retention]", "90 d")
	b.click("[name=read_only]", "")
	b.click("button", "Save")
	b.see("h1", "read only")
	n.Owner().Get("/channels/"+channel).Has("retention", "7776000s")
	b.click("[name=read_only]", "")
	b.click("button", "Save")
	b.miss("h1", "read only")
	b.click("button", "Archive channel")
	b.confirm()
	b.see("h1", "archived")

	b.click("#sidebar a", "Audit log")
	b.fill("[name=action]", "channel.archive")
	b.enter()
	b.until(`document.querySelectorAll("tbody tr").length === 1`)
	b.see("td", "builds "+hostile)
}

func TestAManagerNeedsNoOwner(t *testing.T) {
	n := servertest.Start(t)
	channel := n.Alerts()
	n.Grant(n.User("sam").ID, channel, "write", "manage")
	b := newBrowser(t, n)
	b.open("/webhooks")
	b.signIn("sam", servertest.Password)
	b.click("a", "Add a webhook")
	b.click(".senders a", "Script")
	b.choose("[name=app_id]", "Webhook")
	b.click("button", "Create")
	url := b.text("#webhook-url pre")
	if lines := b.text("#webhook-lines pre"); !strings.Contains(lines, url) {
		t.Errorf("the lines lack the URL: %s", lines)
	}
	b.click("a", "Settings and template")
	b.see("h2", "Requests that posted nothing")
	for _, tab := range []string{"Access", "Settings"} {
		b.click(".tabs a", tab)
		b.see(".tabs [aria-current]", tab)
	}
	b.open("/people")
	b.see("h1", "You may not do this")
}
