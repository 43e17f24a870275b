//go:build fixture

package upgradetest_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/pquerna/otp/totp"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// do sends a request that must succeed.
func (g *generator) do(as, method, path string, body J) servertest.Answer {
	g.t.Helper()
	var content []byte
	if body != nil {
		content = must(json.Marshal(body))
	}
	answer := g.as(as).Do(method, path, content)
	if answer.Status >= http.StatusMultipleChoices {
		g.t.Fatalf("%s %s: %d %s", method, path, answer.Status, answer.Body)
	}
	return answer
}

// create has the owner create something, and keeps its id under name.
func (g *generator) create(name, path string, body J) servertest.Answer {
	g.t.Helper()
	answer := g.do("admin", http.MethodPost, path, body)
	g.IDs[name] = answer.Text("id")
	return answer
}

func (g *generator) signIn(name, handle, password string) {
	g.Tokens[name] = g.example(name, g.node.SignIn(handle, password).Token)
}

func (g *generator) token(name, principal string, settings J) {
	request := J{"name": name}
	maps.Copy(request, settings)
	answer := g.do("admin", http.MethodPost, "/principals/"+g.id(principal)+"/tokens", request)
	g.IDs[name+" token"], g.Tokens[name] = answer.Text("token.id"), g.example(name, answer.Text("secret"))
}

func (g *generator) grant(subject, kind, target, level string, capabilities ...string) string {
	request := J{"subject_id": g.id(subject), "target_kind": kind, "level": level, "capabilities": capabilities}
	if target != "" {
		request["target_id"] = g.id(target)
	}
	return g.do("admin", http.MethodPost, "/grants", request).Text("id")
}

func (g *generator) addPeople() {
	g.signIn("admin", "admin", strings.TrimSpace(string(must(os.ReadFile(filepath.Join(g.dataDir, "owner-password"))))))
	g.do("admin", http.MethodPut, "/me/password", J{"password": g.Password})
	g.IDs["admin"] = g.get("/me").Text("id")
	for _, name := range []string{"Alex", "Sam", "Robin"} {
		handle := strings.ToLower(name)
		g.create(handle, "/users", J{"handle": handle, "display_name": name, "password": g.Password})
		g.signIn(handle, handle, g.Password)
	}
	g.signIn("signed out", "sam", g.Password)
	g.do("signed out", http.MethodDelete, "/sessions/current", nil)

	// Alex has TOTP, and Sam has begun to enrol.
	for _, handle := range []string{"alex", "sam"} {
		g.do(handle, http.MethodPost, "/me/totp", J{})
		g.TOTP[handle] = (strings.ToUpper(handle) + strings.Repeat("EXAMPLE", 5))[:32]
		must(g.db.Exec(g.t.Context(), "UPDATE logins SET totp_pending = $2 WHERE user_id = $1", g.id(handle), examplePepper.Seal("totp", []byte(g.TOTP[handle]))))
	}
	g.do("alex", http.MethodPost, "/me/totp/confirm", J{"totp_code": must(totp.GenerateCode(g.TOTP["alex"], time.Now()))})

	g.token("script", "admin", nil)
	g.token("reader", "admin", J{"scopes": []string{"messages:read"}, "expires_at": time.Now().Add(24 * time.Hour)})
	g.token("revoked", "admin", nil)
	g.do("admin", http.MethodDelete, "/tokens/"+g.id("revoked token"), nil)
}

func (g *generator) addChannels() {
	alerts := g.get("/channels?name=alerts")
	g.IDs["General"], g.IDs["#alerts"], g.IDs["#alerts main"] = alerts.Text("items.0.space_id"), alerts.Text("items.0.id"), alerts.Text("items.0.main_thread_id")
	g.create("Platform", "/spaces", J{"name": "Platform"})
	add := func(space, name, kind string) {
		channel := g.create("#"+name, "/spaces/"+g.id(space)+"/channels", J{"name": name, "kind": kind, "topic": "All about " + name})
		if kind == "text" {
			g.IDs["#"+name+" main"] = channel.Text("main_thread_id")
		}
	}
	add("Platform", "incidents", "forum")
	for _, name := range []string{"ops", "questions", "news", "scratch", "old"} {
		add("Platform", name, "text")
	}
	for _, name := range []string{"builds", "deploys", "heartbeats"} {
		add("General", name, "text")
	}
	g.grant("alex", "space", "Platform", "trigger", "manage")
	g.grant("alex", "instance", "", "read")
	g.grant("sam", "channel", "#ops", "write")
	g.grant("sam", "channel", "#news", "write")
	g.grant("sam", "channel", "#incidents", "read")
	g.grant("robin", "space", "Platform", "write")
	g.do("admin", http.MethodDelete, "/grants/"+g.grant("sam", "channel", "#deploys", "read"), nil)

	for _, channel := range []string{"#news", "#scratch", "#old"} {
		g.say("alex", channel+" main", "The first message in "+channel)
	}
	g.do("alex", http.MethodPatch, "/channels/"+g.id("#news"), J{"read_only": true})
	g.do("alex", http.MethodPatch, "/channels/"+g.id("#scratch"), J{"retention": "604800s"})
	g.do("alex", http.MethodPost, "/channels/"+g.id("#old")+"/archive", J{})
	g.as("sam").Post(g.messages("#news main"), J{"content_md": "Refused, and so audited"}).Want(http.StatusForbidden)
}

// grow posts a message in #ops and starts a thread from it.
func (g *generator) grow(name, text, title string) {
	g.IDs[name+" parent"] = g.say("alex", "#ops main", text).Text("id")
	request := J{"title": title, "parent_message_id": g.id(name + " parent")}
	g.IDs[name] = g.do("alex", http.MethodPost, "/channels/"+g.id("#ops")+"/threads", request).Text("thread.id")
}

func (g *generator) remove(message string) {
	g.do("admin", http.MethodDelete, "/messages/"+message, nil)
}

func (g *generator) addConversations() {
	g.say("robin", "#ops main", "@alex and @sam, not `@admin`: Grüße, 日本語 🔥\n\n\ttab, back\\slash, \"quotes\" and <b>tags</b>")
	g.do("admin", http.MethodPost, "/users/"+g.id("robin")+"/disable", J{})
	g.IDs["edited"] = g.say("sam", "#ops main", "Failover at 14:00, @alex").Text("id")
	for _, text := range []string{"Failover at 15:00, @admin", "Failover at 16:00"} {
		g.do("sam", http.MethodPatch, "/messages/"+g.id("edited"), J{"content_md": text})
	}

	g.grow("grown", "The disk of db1 is filling", "Disk")
	g.say("sam", "grown", "It is the WAL")
	g.do("alex", http.MethodPatch, "/threads/"+g.id("grown"), J{"title": "Disk of db1"})
	g.grow("moved", "The shop is slow", "Slow shop")
	g.say("sam", "moved", "Since the last deploy")
	g.do("alex", http.MethodPost, "/threads/"+g.id("moved")+"/move", J{"target_channel_id": g.id("#incidents")})
	request := J{"title": "Outage of the queue", "first_message": J{"content_md": "What we know so far"}}
	g.IDs["forum post"] = g.do("alex", http.MethodPost, "/channels/"+g.id("#incidents")+"/threads", request).Text("thread.id")
	g.say("alex", "forum post", "The broker ran out of memory")

	g.grow("pruned", "Who takes the night shift?", "Night shift")
	g.remove(g.say("sam", "pruned", "Not me").Text("id"))
	g.say("sam", "pruned", "I do")
	g.remove(g.say("sam", "pruned", "Or not").Text("id"))
	g.grow("emptied", "Any objections?", "Objections")
	g.remove(g.say("sam", "emptied", "One").Text("id"))

	const leak = "The door code is EXAMPLE-4711"
	g.Bodies["deleted text"] = leak
	g.grow("title repeats deleted parent", leak, leak)
	g.grow("title outlives deleted parent", "Pasted in the wrong place", "Certificates")
	for _, thread := range []string{"title repeats deleted parent", "title outlives deleted parent"} {
		g.say("sam", thread, "Please delete that")
		g.remove(g.id(thread + " parent"))
	}
	g.grow("title repeats parent", "Lunch at noon", "Lunch at noon")
}

func (g *generator) addAgents() {
	g.create("retired", "/agents", J{"handle": "retired", "display_name": "Retired"})
	g.do("admin", http.MethodDelete, "/agents/"+g.id("retired"), nil)
	g.create("helper", "/agents", J{"handle": "helper", "display_name": "Helper"})
	g.token("helper", "helper", nil)
	g.grant("helper", "channel", "#questions", "write")
	g.do("admin", http.MethodPut, "/spaces/"+g.id("Platform")+"/operator", J{"agent_id": g.id("helper")})
	g.do("admin", http.MethodPut, "/channels/"+g.id("#questions")+"/behavior", J{"free_response": true})
	for _, state := range []string{"completed", "failed", "running", "queued"} {
		g.IDs[state+" question"] = g.say("alex", "#questions main", "@helper what is full? This run is left "+state).Text("id")
		run := g.do("helper", http.MethodGet, "/runs?state=queued", nil).Text("items.0.id")
		g.IDs[state+" run"] = run
		if state != "queued" {
			g.do("helper", http.MethodPost, "/runs/"+run+"/start", J{})
		}
		if state == "completed" || state == "failed" {
			g.say("helper", "#questions main", "/var on db2")
			g.do("helper", http.MethodPost, "/runs/"+run+"/finish", J{"state": state})
		}
	}
}

func (g *generator) addHook(name, channel string, settings J) {
	request := J{"name": name}
	maps.Copy(request, settings)
	answer := g.do("admin", http.MethodPost, "/channels/"+g.id(channel)+"/incoming-webhooks", request)
	g.IDs[name] = answer.Text("webhook.id")
	g.keepURL(name, answer)
}

func (g *generator) keepURL(name string, issued servertest.Answer) {
	g.Hooks[name] = "/hooks/" + issued.Text("webhook.id") + "/" + g.example(name, path.Base(issued.Text("url")))
}

func (g *generator) addWebhooks() {
	g.addHook("CI", "#builds", nil)
	g.hook("CI", "Plain text").Want(http.StatusCreated)
	g.hook("CI", `{"text": "As for *Slack*"}`).Want(http.StatusOK)
	g.hook("CI", `{"content_md": "A build with a thread", "title": "Build 7"}`).Want(http.StatusCreated)
	g.IDs["keyed"] = g.hook("CI", `{"key": "deploy-42", "content_md": "Deploy 42 has started"}`).Want(http.StatusCreated).Text("message_id")
	g.hook("CI", `{"key": "deploy-42", "content_md": "Deploy 42 is half done"}`).Want(http.StatusOK)
	g.hook("CI", `{"content_md": ""}`).Want(http.StatusBadRequest)
	g.hook("CI", "Not gzip", "Content-Encoding", "gzip").Want(http.StatusUnsupportedMediaType)

	g.addHook("Template", "#builds", J{"template": `has(body.service) ? "**" + escape(body.service) + "** is " + escape(body.state) : ignore("no service")`})
	g.hook("Template", `{"service": "shop", "state": "down"}`).Want(http.StatusCreated)
	g.hook("Template", `{"state": "down"}`).Want(http.StatusNoContent)
	g.addHook("Pinned", "#incidents", J{"thread_id": g.id("forum post")})

	g.addHook("Rotated", "#builds", nil)
	g.keepURL("Rotated anew", g.do("admin", http.MethodPost, "/incoming-webhooks/"+g.id("Rotated")+"/rotate", J{"overlap": "3600s"}))
	g.addHook("Revoked", "#builds", nil)
	g.do("admin", http.MethodDelete, "/incoming-webhooks/"+g.id("Revoked"), nil)
	for _, action := range []string{"suspend", "uninstall"} {
		name := "App to " + action
		g.addHook(name, "#builds", nil)
		g.IDs[name] = g.get("/incoming-webhooks/" + g.id(name)).Text("app_id")
		g.do("admin", http.MethodPost, "/apps/"+g.id(name)+"/"+action, J{})
	}

	g.addHook("Punctual", "#heartbeats", J{"expect_every": "90000s"})
	g.hook("Punctual", "Backup done").Want(http.StatusCreated)
	g.addHook("Silent", "#heartbeats", J{"expect_every": "30s"})
	servertest.Eventually(g.t, "the notice", func() bool { return g.get("/incoming-webhooks/" + g.id("Silent")).Get("silent").Bool() })
}

// notification returns what Alertmanager sends for a group with an alert on each host.
func notification(group, status string, since time.Time, hosts ...string) string {
	var alerts []J
	for _, host := range hosts {
		alert := J{
			"status": status, "labels": J{"alertname": group, "instance": host, "severity": "critical"},
			"annotations": J{"summary": group + " on " + host}, "startsAt": since, "endsAt": time.Time{},
			"generatorURL": "https://prometheus.example.com/graph", "fingerprint": fmt.Sprintf("%016x", host),
		}
		if status == "resolved" {
			alert["endsAt"] = time.Now().UTC()
		}
		alerts = append(alerts, alert)
	}
	return string(must(json.Marshal(J{
		"version": "4", "status": status, "receiver": "bothy", "groupKey": `{}:{alertname="` + group + `"}`, "alerts": alerts,
		"groupLabels": J{"alertname": group}, "commonLabels": J{"alertname": group, "severity": "critical"}, "externalURL": "https://alertmanager.example.com",
	})))
}

func (g *generator) addAlerts() {
	g.addHook("Alertmanager", "#alerts", J{"group_alerts": true})
	since := time.Now().UTC().Add(-10 * time.Minute)
	send := func(body string, status int) string {
		return g.hook("Alertmanager", body).Want(status).Text("message_id")
	}

	g.Bodies["firing alert"] = notification("DiskFull", "firing", since, "db1", "db2")
	g.Bodies["firing alert resolves"] = notification("DiskFull", "resolved", since, "db1", "db2")
	g.IDs["firing alert"] = send(notification("DiskFull", "firing", since, "db1"), http.StatusCreated)
	send(g.Bodies["firing alert"], http.StatusOK)
	g.IDs["firing alert thread"] = g.get("/messages/" + g.id("firing alert")).Text("replies.thread_id")
	g.say("admin", "firing alert thread", "I am on it")

	g.Bodies["resolved alert"] = notification("HighLoad", "resolved", since, "web1")
	g.Bodies["resolved alert fires again"] = notification("HighLoad", "firing", time.Now().UTC().Add(time.Minute), "web1")
	g.IDs["resolved alert"] = send(notification("HighLoad", "firing", since, "web1"), http.StatusCreated)
	send(g.Bodies["resolved alert"], http.StatusOK)
}

func (g *generator) addReceipts() {
	withID := func() string { return `{"client_msg_id": "` + ids.New().String() + `", "content_md": "Sent once"}` }
	const issue = `{"action": "opened", "issue": {"number": 7, "title": "Sent once", "html_url": "https://git.example.com/shop/issues/7"},
		"repository": {"full_name": "example/shop", "html_url": "https://git.example.com/shop"}, "sender": {"login": "alex"}}`
	key := func(value string) []string { return []string{"Idempotency-Key", value} }
	const deleted = "client_msg_id of a deleted message"
	for _, r := range []receipt{
		{Name: "client_msg_id of a user", As: "sam", Path: g.messages("#ops main"), Body: withID()},
		{Name: deleted, As: "sam", Path: g.messages("#ops main"), Body: withID()},
		{Name: "client_msg_id of a first message", As: "alex", Path: "/channels/" + g.id("#incidents") + "/threads", Body: `{"title": "Retried", "first_message": ` + withID() + `}`},
		{Name: "client_msg_id of a webhook", Path: g.Hooks["CI"], Body: withID()},
		{Name: "Idempotency-Key of a webhook", Path: g.Hooks["CI"], Header: key("nightly-1"), Body: "Sent once"},
		{Name: "delivery id of a forge", Path: g.Hooks["CI"], Header: []string{"X-GitHub-Event", "issues", "X-GitHub-Delivery", ids.New().String()}, Body: issue},
		{Name: "Idempotency-Key of a space", As: "script", Path: "/spaces", Header: key("space-1"), Body: `{"name": "Sent once"}`},
		{Name: "Idempotency-Key of a message", As: "alex", Path: g.messages("grown"), Header: key("message-1"), Body: `{"content_md": "Sent once"}`},
	} {
		first := g.as(r.As).Post(r.Path, r.Body, r.Header...).Want(http.StatusCreated)
		if r.Name == deleted {
			g.remove(first.Text("id")) // Nothing of a deleted text need be kept, so other content is not tried.
		} else {
			r.OtherBody = strings.Replace(r.Body, "Sent once", "Something else", 1)
			g.as(r.As).Post(r.Path, r.OtherBody, r.Header...).Want(http.StatusUnprocessableEntity)
		}
		repeat := g.as(r.As).Post(r.Path, r.Body, r.Header...)
		r.Status, r.Answer = repeat.Status, json.RawMessage(repeat.Body)
		g.Receipts = append(g.Receipts, r)
	}
	g.owner().Post("/principals/"+g.id("admin")+"/tokens", J{"name": "Shown once"}, key("token-1")...).Want(http.StatusCreated)

	g.do("sam", http.MethodPost, "/channels/"+g.id("#ops")+"/read", J{})
	g.do("alex", http.MethodPost, "/channels/"+g.id("#alerts")+"/read", J{})
	g.say("admin", "#alerts main", "Alex has not read this")
}

func (g *generator) addSubscriptions() {
	types, scopes := []string{"message.created", "message.updated", "message.deleted", "thread.created", "channel.updated"}, []string{"events:subscribe", "messages:read", "messages:write"}
	g.create("relay", "/apps", J{"granted_scopes": scopes, "event_subscriptions": types, "manifest": J{
		"slug": "relay", "name": "Relay", "description": "Passes events on", "version": "1.0", "events": types,
		"scopes": J{"required": scopes[:2], "optional": scopes[2:]},
	}})
	g.token("relay", "relay", nil)
	g.grant("relay", "channel", "#deploys", "write")
	subscribe := func(name string, request J) servertest.Answer {
		request["url"], request["event_types"] = g.receiver.URL+"/"+name, types
		answer := g.do("admin", http.MethodPost, "/apps/"+g.id("relay")+"/webhooks", request)
		g.IDs[name] = answer.Text("subscription.id")
		return answer
	}
	await := func(subscription, below, member, value string) {
		servertest.Eventually(g.t, member+" of "+subscription, func() bool { return g.get("/webhooks/"+g.id(subscription)+below).Text(member) == value })
	}
	answerAt := func(statuses map[string]int) {
		g.receiver.Answer(func(w http.ResponseWriter, _ *http.Request, r outgoingtest.Request) { w.WriteHeader(statuses[r.Path]) })
	}

	g.SigningKeys["old secret"] = subscribe("backlog", J{
		"enable_hmac": true, "include_own": true, "channel_ids": []string{g.id("#deploys")}, "notify_channel_id": g.id("#builds"),
		"headers": J{"Authorization": "Bearer EXAMPLE-receiver", "X-Team": "platform"},
	}).Text("hmac_secret")
	g.SigningKeys["new secret"] = g.do("admin", http.MethodPatch, "/webhooks/"+g.id("backlog"), J{"rotate_hmac_secret": true}).Text("hmac_secret")
	subscribe("replaying", J{"enable_hmac": false})
	subscribe("gone", J{})
	answerAt(map[string]int{"/backlog": http.StatusNoContent, "/replaying": http.StatusNoContent, "/gone": http.StatusGone})
	g.say("admin", "#deploys main", "Delivered")
	await("backlog", "/deliveries", "items.0.status", "succeeded")
	await("gone", "", "state", "disabled")

	answerAt(map[string]int{"/backlog": http.StatusInternalServerError, "/replaying": http.StatusNoContent})
	g.say("admin", "#deploys main", "Skipped")
	await("backlog", "/deliveries", "items.0.last_error", "http_status")
	g.do("admin", http.MethodPost, "/webhook-deliveries/"+g.get("/webhooks/"+g.id("backlog")+"/deliveries").Text("items.0.id")+"/skip", J{})

	message := g.say("admin", "#deploys main", "Waiting").Text("id")
	g.do("admin", http.MethodPatch, "/messages/"+message, J{"content_md": "Waiting, and edited"})
	g.do("admin", http.MethodPost, "/channels/"+g.id("#deploys")+"/threads", J{"title": "Waiting too", "parent_message_id": message})
	g.remove(g.say("admin", "#deploys main", "Deleted while it waits").Text("id"))
	g.do("admin", http.MethodPatch, "/channels/"+g.id("#deploys"), J{"topic": "What goes live"})
	await("backlog", "/deliveries?status=pending", "items.#", "6")
	await("backlog", "/deliveries?status=pending", "items.5.last_error", "http_status")
	await("replaying", "/deliveries?status=succeeded", "items.#", "8")

	keys := g.do("admin", http.MethodPost, "/signing-keys/rotate", J{})
	g.SigningKeys["old key"], g.SigningKeys["new key"] = keys.Text(`keys.#(state=="active").public_key`), keys.Text(`keys.#(state=="next").public_key`)
}

// addUnfinishedWork leaves what no worker has seen: an event, a replay and a webhook that is about to be overdue.
func (g *generator) addUnfinishedWork() {
	g.say("admin", "#deploys main", "Not queued yet")
	var inDeploys []string
	for _, id := range g.do("relay", http.MethodGet, "/events", nil).Get(`items.#(type!="channel.created")#.id`).Array() {
		inDeploys = append(inDeploys, id.String())
	}
	g.Owed["backlog"], g.Owed["replaying"] = inDeploys[2:], inDeploys // The backlog begins after "Delivered" and "Skipped".
	g.do("admin", http.MethodPost, "/webhooks/"+g.id("replaying")+"/replay", J{"since": time.Now().Add(-time.Hour)})
	g.addHook("Due", "#heartbeats", J{"expect_every": "1s"})
}
