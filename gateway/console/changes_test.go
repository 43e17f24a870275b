//go:build extended

package console_test

import (
	"net/http"
	"testing"

	"github.com/pquerna/otp/totp"

	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// press clicks a button that asks first, agrees, and waits for the notice.
func (b *tab) press(button, notice string) {
	b.t.Helper()
	b.click("main button", button)
	b.confirm()
	b.see("#toast", notice)
}

// pager installs an app that is sent the new messages in the alerts channel.
func pager(n *servertest.Node, receiver *outgoingtest.Receiver) (app, subscription string) {
	scopes := []string{"messages:read", "events:subscribe"}
	app = n.Owner().Post("/apps", J{"granted_scopes": scopes, "manifest": J{
		"slug": "pager", "name": "Pager", "events": []string{"message.created", "message.updated"},
		"scopes": J{"required": scopes, "optional": []string{"messages:write"}},
	}}).Want(http.StatusCreated).Text("id")
	n.Grant(app, n.Alerts(), "read")
	return app, n.Owner().Post("/apps/"+app+"/webhooks", J{
		"url": receiver.URL, "event_types": []string{"message.created"}, "headers": J{"X-Team": "EXAMPLE"},
	}).Want(http.StatusCreated).Text("subscription.id")
}

func TestChangeWhatAnAppMayDo(t *testing.T) {
	receiver := outgoingtest.Start(t)
	n := servertest.Start(t, receiver.Allow)
	id, _ := pager(n, receiver)
	app := "/apps/" + id
	b := asOwner(t, n, app)

	b.press("Suspend", "App suspended")
	b.see("h1", "suspended")
	n.Owner().Get(app).Has("state", "suspended")
	b.click("button", "Resume")
	b.see("h1", "active")
	n.Owner().Get(app).Has("state", "active")

	b.click("[name=granted_scopes][value='messages:write']", "")
	b.click("[name=event_subscriptions][value='message.updated']", "")
	b.click("button", "Save")
	b.see("#toast", "Scopes saved")
	n.Owner().Get(app).Has("granted_scopes.#", "3", "event_subscriptions.#", "1", "event_subscriptions.0", "message.created")

	b.click("[name=event_subscriptions][value='message.created']", "")
	b.click("button", "Save")
	b.see("fieldset .error", "at least one event")
	b.click("[name=granted_scopes][value='events:subscribe']", "")
	b.click("button", "Save")
	b.miss("summary", "Add a subscription")
	n.Owner().Get(app).Has("granted_scopes.#", "2", "event_subscriptions.#", "0")
}

func TestSkipADeliveryAndDeleteItsSubscription(t *testing.T) {
	receiver := outgoingtest.Start(t)
	n := servertest.Start(t, receiver.Allow)
	_, id := pager(n, receiver)
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, r outgoingtest.Request) {
		if r.Text() == "stuck" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	say(n.Owner(), n.Alerts().Thread, "stuck")
	receiver.Wait(1)
	stuck := n.Owner().Get("/webhooks/" + id + "/deliveries").Text("items.0.id")
	say(n.Owner(), n.Alerts().Thread, "behind")

	b := asOwner(t, n, "/deliveries/"+stuck)
	b.press("Skip", "Skipped")
	b.miss("h1", "pending")
	servertest.Eventually(t, "the delivery behind it", func() bool {
		got := receiver.Requests()
		return got[len(got)-1].Text() == "behind"
	})

	b.click(".back", "")
	b.click("summary", "Settings")
	b.fill("[name=headers]", "X-Team: EXAMPLE-1\nx-team: EXAMPLE-2")
	b.click("button", "Save")
	b.see("[name=headers] + .error", "given before")
	b.fill("[name=headers]", " ")
	b.click("[name=clear_headers]", "")
	b.click("button", "Save")
	b.see("#toast", "Subscription saved")
	n.Owner().Get("/webhooks/"+id).Has("header_names.#", "0")

	b.click("button", "Delete subscription")
	b.confirm()
	b.see(".empty", "Nowhere yet")
	n.Owner().Get("/webhooks/" + id).Want(http.StatusNotFound)
}

func TestRotateTheSigningKey(t *testing.T) {
	n := servertest.Start(t)
	keys := func() servertest.Answer { return n.Anonymous().Get("/instance/webhook-keys") }
	const active = `keys.#(state=="active").kid`
	first := keys().Text(active)
	b := asOwner(t, n, "/instance")

	b.press("Rotate the key", "is published")
	b.see("td", "next")
	second := keys().Has(active, first).Text(`keys.#(state=="next").kid`)
	b.see("th", second)

	b.click("[name=emergency]", "")
	b.press("Rotate the key", "is published")
	b.miss("th", first)
	b.miss("th", second)
	b.see("th", keys().Has("keys.#", "1").Text(active))
	b.until(`!document.querySelector("[name=emergency]").checked`)
}

func TestLookAfterAPerson(t *testing.T) {
	n := servertest.Start(t)
	sam := n.User("sam")
	code, err := totp.GenerateCode(sam.Post("/me/totp", J{}).Text("secret"), n.Clock.Now())
	if err != nil {
		t.Fatal(err)
	}
	sam.Post("/me/totp/confirm", J{"totp_code": code})
	signIn := func(password string) servertest.Answer {
		return n.Anonymous().Post("/sessions", J{"handle": "sam", "password": password})
	}
	b := asOwner(t, n, "/people/"+sam.ID)

	b.see("h1", "two-step")
	b.press("Remove two-step sign-in", "Two-step sign-in removed")
	b.miss("h1", "two-step")

	b.press("Disable", "Disabled")
	b.see("h1", "disabled")
	sam.Get("/me").Want(http.StatusUnauthorized)
	signIn(servertest.Password).Want(http.StatusUnauthorized)
	b.click("button", "Enable")
	b.miss("h1", "disabled")

	const password = "EXAMPLE second password"
	b.fill("main [name=password]", password)
	b.press("Reset password", "Password reset")
	b.until(`document.querySelector("main [name=password]").value === ""`)
	signIn(password).Want(http.StatusCreated)

	b.fill("[name=display_name]", "Sam "+hostile)
	b.click("[name=owner]", "")
	b.click("button", "Save")
	b.see("h1", "Sam "+hostile)
	n.Owner().Get("/users/"+sam.ID).Has("owner", "true")
	b.click("[name=owner]", "")
	b.click("button", "Save")
	b.miss("h1 .badge", "owner")

	b.open("/people/" + n.Owner().ID)
	b.press("Disable", "owner") // The last one stays.
	n.Owner().Get("/me").Want(http.StatusOK)
}

func TestRenameAndRemove(t *testing.T) {
	n := servertest.Start(t)
	owner := n.Owner()
	create := func(path string, body J) servertest.Answer { return owner.Post(path, body).Want(http.StatusCreated) }
	space := "/spaces/" + create("/spaces", J{"name": "Shop"}).Text("id")
	agent := "/agents/" + create("/agents", J{"handle": "triage", "display_name": "Triage"}).Text("id")
	forum := "/channels/" + n.Channel("incidents", "forum").ID
	thread := "/threads/" + create(forum+"/threads", J{"title": "Slow", "first_message": J{"content_md": "x"}}).Text("thread.id")

	b := asOwner(t, n, space)
	b.fill("[action*=UpdateSpace] [name=name]", "Store")
	b.enter()
	b.see("#sidebar h2", "Store")
	b.click("button", "Delete space")
	b.confirm()
	b.see("h1", "Spaces")
	owner.Get(space).Want(http.StatusNotFound)

	b.open(agent)
	b.fill("[name=display_name]", "Sorter")
	b.enter()
	b.see("h1", "Sorter")
	b.click("button", "Retire agent")
	b.confirm()
	b.see(".empty", "No agents yet")

	b.open(thread)
	b.click("summary", "Rename or move")
	b.fill("[name=title]", "Checkout was slow")
	b.enter()
	b.see(".thread-head h2", "Checkout was slow")

	b.open(forum + "/settings")
	b.click("[name=free_response]", "")
	b.click("[action*=SetChannelBehavior] button", "")
	b.see("#toast", "Behavior saved")
	owner.Get(forum).Has("free_response", "true")
}
