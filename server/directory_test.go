package server_test

import (
	"testing"
)

func TestAppsAreListedOnlyToThoseWhoShareAPlaceWithThem(t *testing.T) {
	n := start(t)
	owner, private, open := n.Owner(), n.Channel("private", "text"), n.Channel("open", "text")
	secret := n.Hook(private, J{"name": "Merger"})
	n.Hook(open, J{"name": "Deploys"})
	pager := newApp(n, allScopes...)
	sam := n.User("sam")
	apps := func(c *client) []string {
		return texts(c.Get("/principals?limit=200").Want(200), `items.#(kind=="app")#.handle`)
	}
	first := apps(owner)[1] // That of the first start.

	wantList(t, "an owner", apps(owner), "bothy", first, "merger", "deploys", "pager")
	wantList(t, "without a grant", apps(sam), "bothy")
	wantList(t, "people", texts(sam.Get("/principals?limit=2"), "items.#.handle"), "bothy", "admin")
	sam.Get("/principals?handle=merger").Want(200).Has("items.#", "0")

	n.Grant(sam.ID, open, "write")
	wantList(t, "with a channel", apps(sam), "bothy", "deploys")
	sam.Post(messagesOf(open.Thread), J{"content_md": "@merger @admin @deploys"}).Want(201).Has("mention_ids.#", "2", "mention_ids.0", owner.ID)
	owner.Post("/grants", J{"subject_id": pager.ID, "target_kind": "instance", "level": "read"}).Want(201)
	wantList(t, "with an app that is everywhere", apps(sam), "bothy", "deploys", "pager")

	granted := owner.Post("/grants", J{"subject_id": sam.ID, "target_kind": "space", "target_id": private.Space, "level": "read"}).Want(201)
	sam.Get("/principals?handle=merger").Has("items.0.id", secret.App)
	del(owner, "/grants/"+granted.Text("id")).Want(204)
	sam.Get("/principals?handle=merger").Has("items.#", "0")
}
