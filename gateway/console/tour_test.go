//go:build extended

package console_test

import (
	"net/http"
	"strings"
	"testing"

	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// furnish fills a node with one of everything, each text ending in suffix, and returns the pages to visit.
func furnish(n *servertest.Node, receiver *outgoingtest.Receiver, suffix string) [][2]string {
	owner, sender, channel := n.Owner(), n.Anonymous(), n.Alerts()
	create := func(path string, body J) servertest.Answer { return owner.Post(path, body).Want(http.StatusCreated) }
	person := func(handle, name string) *servertest.Client {
		n.Grant(create("/users", J{"handle": handle, "display_name": name + suffix, "password": servertest.Password}).Text("id"), channel, "write")
		return n.SignIn(handle, servertest.Password)
	}
	owner.Do(http.MethodPatch, "/users/"+owner.ID, J{"display_name": "Alex" + suffix}).Want(http.StatusOK)
	owner.Do(http.MethodPatch, "/channels/"+channel.ID, J{"topic": "Production. Sam is on call this week." + suffix}).Want(http.StatusOK)
	sam, robin := person("sam", "Sam"), person("robin", "Robin")
	deploys, forum := n.Channel("deploys"+suffix, "text"), n.Channel("incidents"+suffix, "forum")
	space := create("/spaces", J{"name": "Shop" + suffix}).Text("id")
	create("/spaces/"+space+"/channels", J{"name": "builds" + suffix})
	quiet := create("/spaces/"+space+"/channels", J{"name": "backups" + suffix}).Text("id")
	agent := create("/agents", J{"handle": "triage", "display_name": "Triage" + suffix}).Text("id")
	create("/principals/"+owner.ID+"/tokens", J{"name": "Laptop" + suffix})

	app := create("/apps", J{"granted_scopes": []string{"messages:read", "events:subscribe"}, "manifest": J{
		"slug": "pager", "name": "Pager" + suffix, "description": "Wakes whoever is on call." + suffix, "events": []string{"message.created", "message.updated"},
		"scopes": J{"required": []string{"messages:read", "events:subscribe"}, "optional": []string{"messages:write"}},
	}}).Text("id")
	n.Grant(app, channel, "read")
	subscription := create("/apps/"+app+"/webhooks", J{"url": receiver.URL + "/events", "event_types": []string{"message.created"}}).Text("subscription.id")

	sender.Post(n.Hook(channel, J{"name": "Backups" + suffix}).URL, "Nightly backup done: 12 GB in 4 min"+suffix).Want(http.StatusCreated)
	sender.Post(n.Hook(channel, J{"name": "CI" + suffix}).URL, J{"text": "Deploy of *shop 1.4.0* finished: <https://ci.example.com/runs/42|run 42>" + suffix}).Want(http.StatusOK)
	say(owner, channel.Thread, "Thanks. I am watching the checkout dashboard."+suffix)
	hook := n.Hook(channel, J{"name": "Alertmanager" + suffix, "group_alerts": true})
	sender.Post(hook.URL, alerts("firing", "HighLatency", "Checkout p99 is above 2 s"+suffix, "web-1"))
	sender.Post(hook.URL, alerts("resolved", "HighLatency", "Checkout p99 is above 2 s"+suffix, "web-1"))
	note := say(robin, channel.Thread, "That was the cache warming up after **shop 1.4.0**. I have raised `min_ready_seconds`."+suffix)
	sender.Post(hook.URL, alerts("firing", "DiskFull", "Disk is 94% full"+suffix, "db-2.example.com", "db-3.example.com")).Want(http.StatusCreated)
	say(sam, channel.Thread, "On it. Old WAL files are piling up, and I am clearing them now."+suffix)
	sender.Post(hook.URL, J{suffix + "state": "down"}).Want(http.StatusBadRequest)
	say(owner, deploys.Thread, "| Service | Version |\n|---|--:|\n| shop | 1.4.0 |\n\n> Rolled out"+suffix+"\n\n```\n"+strings.Repeat("rollout: pod is ready\n", 40)+"```")
	thread := create("/channels/"+forum.ID+"/threads", J{"title": "Checkout was slow" + suffix, "first_message": J{"content_md": "What we know so far." + suffix}}).Text("thread.id")
	receiver.Wait(1)
	delivery := owner.Get("/webhooks/" + subscription + "/deliveries").Want(http.StatusOK).Text("items.0.id")

	c := "/channels/" + channel.ID
	return [][2]string{
		{"channel", c}, {"table", "/channels/" + deploys.ID}, {"quiet", "/channels/" + quiet}, {"forum", "/channels/" + forum.ID},
		{"threads", c + "/threads"}, {"thread", "/threads/" + thread}, {"reply", "/messages/" + note + "/reply"},
		{"channel-access", c + "/access"}, {"channel-settings", c + "/settings"},
		{"all-webhooks", "/webhooks"}, {"webhooks", c + "/webhooks"}, {"senders", c + "/webhooks/new"},
		{"new-webhook", c + "/webhooks/new?sender=alertmanager"}, {"webhook", "/webhooks/" + hook.ID},
		{"spaces", "/spaces"}, {"space", "/spaces/" + space}, {"space-access", "/spaces/" + space + "/access"},
		{"apps", "/apps"}, {"new-app", "/apps/new"}, {"app", "/apps/" + app},
		{"subscription", "/subscriptions/" + subscription}, {"delivery", "/deliveries/" + delivery},
		{"people", "/people"}, {"person", "/people/" + sam.ID}, {"agents", "/agents"}, {"agent", "/agents/" + agent},
		{"access", "/access"}, {"audit", "/audit"}, {"instance", "/instance"}, {"account", "/account"},
		{"reference", "/reference?topic=MessageService"}, {"schemas", "/reference?topic=schemas"},
	}
}

func TestEveryPage(t *testing.T) {
	receiver := outgoingtest.Start(t)
	n := servertest.Start(t, receiver.Allow)
	pages := furnish(n, receiver, tail())
	b := asOwner(t, n, "/")
	for _, p := range pages {
		b.open(p[1])
		b.see("h1", "")
		eval[bool](b, `[...document.querySelectorAll(".page details")].every(e => e.open = true)`)
		b.inspect(p[0])
	}
	b.open("/people")
	b.click("[aria-label='Sign out']", "")
	b.see("button", "Sign in")
	b.inspect("sign-in")
}
