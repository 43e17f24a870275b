package server_test

import (
	"testing"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/servertest"
)

// operator makes a new agent the operator of a channel's space, with write on the channel.
func operator(n *node, of servertest.Channel) *client {
	n.T.Helper()
	helper := newAgent(n)
	n.Grant(helper.ID, of, "write")
	put(n.Owner(), "/spaces/"+of.Space+"/operator", J{"agent_id": helper.ID}).Want(200).Has("operator_id", helper.ID)
	return helper
}

func TestWhatStartsARun(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	helper, pager := operator(n, alerts), newApp(n, "messages:write")
	n.Grant(pager.ID, alerts, "write")
	alex, sam := member(n, "alex", alerts, "trigger"), member(n, "sam", alerts, "write")
	post := func(c *client, text, state string) {
		t.Helper()
		c.Post(messagesOf(alerts.Thread), J{"content_md": text}).Want(201).Has("trigger_state", state)
	}

	post(alex, "@helper look", "queued")
	post(alex, "No mention", "")
	post(alex, "`@helper` in code", "")
	patch(alex, "/messages/"+say(alex, alerts.Thread, "Edited"), J{"content_md": "@helper look"}).Want(200).Has("trigger_state", "")
	once := J{"content_md": "@helper once", "client_msg_id": ids.New().String()}
	alex.Post(messagesOf(alerts.Thread), once).Want(201)
	alex.Post(messagesOf(alerts.Thread), once).Want(200)

	put(owner, "/channels/"+alerts.ID+"/behavior", J{"free_response": true}).Want(200)
	post(alex, "No mention", "queued")
	for _, c := range []*client{sam, pager, helper} {
		post(c, "@helper look", "")
	}

	put(owner, "/spaces/"+alerts.Space+"/operator", J{"agent_id": sam.ID}).Want(400).Has("errors.0.pointer", "/agent_id")
	del(owner, "/agents/"+helper.ID).Want(204)
	helper.Get("/me").Want(401)
	owner.Get("/spaces/"+alerts.Space).Has("operator_id", "")
	post(alex, "@helper look", "")
	owner.Get("/runs").Has("items.#", "3")
}

func TestTheLifeOfARun(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	helper, alex := operator(n, alerts), member(n, "alex", alerts, "trigger")
	events := watchGRPC(helper, "")
	question := say(alex, alerts.Thread, "@helper what is full?")

	invocation := events.until("agent.invocation").GetPayload()
	if invocation.GetMessage().GetId() != question || invocation.GetRun().GetState() != "queued" {
		t.Fatalf("the invocation holds %v", invocation)
	}
	for _, c := range []*client{alex, owner} {
		c.Get("/events").Has(`items.#(type=="agent.invocation")`, "")
	}

	run := "/runs/" + invocation.GetRun().GetId()
	alex.Post(run+"/start", nil).Want(403)
	helper.Post(run+"/start", nil).Want(200).Has("state", "running")
	helper.Post(run+"/start", nil).Want(200)
	helper.Get("/runs?state=running").Has("items.#", "1")
	helper.Get("/runs?state=queued").Has("items.#", "0")
	helper.Post(messagesOf(alerts.Thread), J{"content_md": "/var"}).Want(201).Has("origin", "agent")
	helper.Post(run+"/finish", nil).Want(200).Has("state", "completed")
	helper.Post(run+"/finish", J{"state": "failed"}).Want(409).Has("reason", "run_ended")
	helper.Post(run+"/start", nil).Want(409).Has("reason", "run_ended")

	alex.Get("/messages/"+question).Has("trigger_state", "completed")
	wantList(t, "states", texts(alex.Get("/events"), "items.#.payload.run.state"), "queued", "running", "completed")
}

func TestAnAgentSeesNoRunOfAChannelThatItCannotRead(t *testing.T) {
	n := start(t)
	owner, alerts, hidden := n.Owner(), n.Alerts(), n.Channel("hidden", "text")
	helper := operator(n, alerts)
	visible := say(owner, alerts.Thread, "@helper look")
	for range 5 {
		say(owner, hidden.Thread, "@helper look")
	}
	helper.Get("/runs?limit=1").Want(200).Has("items.#", "1", "items.0.message_id", visible, "next_cursor", "")
	helper.Get("/events").Has(`items.#(type=="agent.invocation")#|#`, "1")
}

func TestRetiringAnAgentFailsItsOpenRuns(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	helper, alex := operator(n, alerts), member(n, "alex", alerts, "trigger")
	ask := func() (message, run string) {
		return say(alex, alerts.Thread, "@helper look"), "/runs/" + owner.Get("/runs").Text("items.0.id")
	}
	_, answered := ask()
	helper.Post(answered+"/finish", nil).Want(200)
	_, begun := ask()
	helper.Post(begun+"/start", nil).Want(200)
	waiting, _ := ask()
	before := alex.Get("/events").Text("seq")

	for range 2 {
		del(owner, "/agents/"+helper.ID).Want(204)
	}
	wantList(t, "runs", texts(owner.Get("/runs"), "items.#.state"), "failed", "failed", "completed")
	alex.Get("/messages/"+waiting).Has("trigger_state", "failed")
	events := alex.Get("/events?after="+before).Has("items.0.scope.thread_id", alerts.Thread, "items.1.payload.run.message_id", waiting)
	wantList(t, "states", texts(events, "items.#.payload.run.state"), "failed", "failed")
}
