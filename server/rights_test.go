package server_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

func TestWhoMayDoWhat(t *testing.T) {
	n := start(t)
	owner, open := n.Owner(), n.Alerts()
	readOnly, archived := n.Channel("notices", "text"), n.Channel("old", "text")
	in := func(c *client, level string, capabilities ...string) *client {
		for _, channel := range []servertest.Channel{open, readOnly, archived} {
			n.Grant(c.ID, channel, level, capabilities...)
		}
		return c
	}
	stranger := n.User("stranger")
	callers := []struct {
		name string
		*client
	}{
		{"stranger", stranger},
		{"reader", in(n.User("reader"), "read")},
		{"writer", in(n.User("writer"), "write")},
		{"manager", in(n.User("manager"), "write", "manage")},
		{"owner", owner},
		{"owner's token", tokenFor(owner, owner.ID)},
		{"owner's token for reading", tokenFor(owner, owner.ID, "messages:read")},
		{"app that writes", in(newApp(n, "messages:write"), "write")},
		{"agent", in(newAgent(n), "write")},
	}
	patch(owner, "/channels/"+readOnly.ID, J{"read_only": true}).Want(200)
	owner.Post("/channels/"+archived.ID+"/archive", nil).Want(204)
	message, text := "/messages/"+say(owner, open.Thread, "The owner's"), J{"content_md": "Hello"}

	const (
		none   = "404"
		level  = "403 level_insufficient"
		manage = "403 capability_missing"
		scope  = "403 scope_missing"
		owners = "403 owner_only"
		kind   = "403 subject_kind_not_allowed"
		frozen = "403 channel_read_only"
		closed = "403 channel_archived"
		stepUp = "401 step_up_required"
		ok     = "200"
		made   = "201"
		done   = "204"
	)
	for _, row := range []struct {
		request string
		body    any
		want    [9]string // In the order of callers.
	}{
		{"GET /spaces/" + open.Space, nil, [...]string{none, ok, ok, ok, ok, ok, ok, ok, ok}},
		{"GET /channels/" + open.ID, nil, [...]string{none, ok, ok, ok, ok, ok, ok, ok, ok}},
		{"GET " + message, nil, [...]string{none, ok, ok, ok, ok, ok, ok, scope, ok}},
		{"GET " + messagesOf(archived.Thread), nil, [...]string{none, ok, ok, ok, ok, ok, ok, scope, ok}},
		{"GET /events", nil, [...]string{ok, ok, ok, ok, ok, ok, scope, scope, ok}},
		{"GET /runs", nil, [...]string{ok, ok, ok, ok, ok, ok, ok, scope, ok}},
		{"POST " + messagesOf(open.Thread), text, [...]string{none, level, made, made, made, made, scope, made, made}},
		{"POST " + messagesOf(readOnly.Thread), text, [...]string{none, level, frozen, made, made, made, scope, frozen, frozen}},
		{"POST " + messagesOf(archived.Thread), text, [...]string{none, level, closed, closed, closed, closed, scope, closed, closed}},
		{"PATCH " + message, text, [...]string{none, level, level, level, ok, ok, scope, level, level}},
		{"DELETE " + message, nil, [...]string{none, manage, manage, done, done, done, scope, manage, manage}},
		{"PATCH /channels/" + open.ID, J{"topic": "Pages"}, [...]string{none, manage, manage, ok, ok, ok, scope, manage, manage}},
		{"PATCH /channels/" + archived.ID, J{"topic": "Pages"}, [...]string{none, manage, manage, closed, closed, closed, scope, manage, manage}},
		{"PUT /channels/" + open.ID + "/behavior", J{}, [...]string{none, manage, manage, ok, ok, stepUp, scope, manage, manage}},
		{"GET /grants?target_id=" + open.ID, nil, [...]string{none, manage, manage, ok, ok, ok, scope, manage, manage}},
		{"GET /grants", nil, [...]string{manage, manage, manage, manage, ok, ok, scope, manage, manage}},
		{"PATCH /spaces/" + open.Space, J{"name": "All"}, [...]string{none, owners, owners, owners, ok, ok, scope, owners, owners}},
		{"POST /spaces", J{"name": "More"}, [...]string{owners, owners, owners, owners, made, made, scope, owners, owners}},
		{"GET /principals", nil, [...]string{ok, ok, ok, ok, ok, ok, scope, kind, kind}},
		{"GET /users/" + stranger.ID, nil, [...]string{ok, owners, owners, owners, ok, ok, scope, owners, owners}},
		{"GET /audit/events", nil, [...]string{owners, owners, owners, owners, ok, ok, scope, owners, owners}},
		{"POST /me/totp", nil, [...]string{made, made, made, made, made, stepUp, scope, kind, kind}},
		{"PUT /instance/maintenance", J{"enabled": false}, [...]string{owners, owners, owners, owners, ok, stepUp, scope, owners, owners}},
	} {
		method, path, _ := strings.Cut(row.request, " ")
		for i, caller := range callers {
			if got := outcome(caller.Do(method, path, row.body)); got != row.want[i] {
				t.Errorf("%s by the %s: got %s, want %s", row.request, caller.name, got, row.want[i])
			}
		}
	}
}

func TestWhatIsHiddenLooksMissing(t *testing.T) {
	n := start(t)
	owner, hidden := n.Owner(), n.Alerts()
	helper := newAgent(n)
	put(owner, "/spaces/"+hidden.Space+"/operator", J{"agent_id": helper.ID}).Want(200)
	existing := map[string]string{
		"space_id": hidden.Space, "channel_id": hidden.ID, "thread_id": hidden.Thread,
		"message_id": say(owner, hidden.Thread, "@helper look"), "run_id": owner.Get("/runs").Text("items.0.id"),
		"grant_id": n.Grant(helper.ID, hidden, "read"), "webhook_id": n.Hook(hidden, nil).ID,
		"token_id": owner.Get("/principals/" + helper.ID + "/tokens").Text("items.0.id"),
	}
	bodies := map[string]J{
		"UpdateSpace": {"name": "New"}, "CreateChannel": {"name": "new"}, "CreateIncomingWebhook": {"name": "New"},
		"CreateThread": {"title": "New"}, "UpdateThread": {"title": "New"}, "MoveThread": {"target_channel_id": nothing},
		"CreateMessage": {"content_md": "New"}, "UpdateMessage": {"content_md": "New"},
	}
	sam := n.User("sam")
	look := func(r route, id string) string {
		a := sam.Do(r.method, r.path(id), bodies[string(r.Name())]).Want(404)
		headers := slices.Sorted(maps.Keys(a.Header))
		return strings.NewReplacer(id, "ID", a.Text("correlation_id"), "").Replace(a.Body) + strings.Join(headers, " ")
	}
	seen := map[string]bool{}
	for _, r := range routes() {
		if target := r.policy.GetTarget(); existing[target] != "" && strings.Contains(r.pattern, "{"+target+"}") {
			seen[target] = true
			if there, missing := look(r, existing[target]), look(r, nothing); there != missing {
				t.Errorf("%s tells them apart:\n%s\n%s", r.Name(), there, missing)
			}
		}
	}
	if len(seen) != len(existing) {
		t.Errorf("routes were found only for %v", seen)
	}
	for _, list := range []string{"/spaces", "/channels", "/channels?name=alerts", "/events", "/runs"} {
		sam.Get(list).Want(200).Has("items.#", "0")
	}
}

func grant(by *client, subject, kind, target, level string, capabilities ...string) answer {
	by.Node.T.Helper()
	request := J{"subject_id": subject, "target_kind": kind, "level": level, "capabilities": capabilities}
	if target != "" {
		request["target_id"] = target
	}
	return by.Post("/grants", request)
}

func TestGrantsFlowDownAndTheHighestWins(t *testing.T) {
	n := start(t)
	owner, alerts, other, sam := n.Owner(), n.Alerts(), n.Channel("other", "text"), n.User("sam")
	holds := func(c servertest.Channel) string {
		a := sam.Get("/channels/" + c.ID)
		return cmp.Or(a.Text("view.level"), "nothing") + " " + a.Text("view.manage")
	}
	check := func(want ...string) {
		t.Helper()
		wantList(t, "access", []string{holds(alerts), holds(other)}, want...)
	}

	first := n.Grant(sam.ID, alerts, "trigger")
	check("trigger false", "nothing ")
	wantList(t, "channels", texts(sam.Get("/spaces/"+alerts.Space+"/channels").Want(200), "items.#.name"), "alerts")
	grant(owner, sam.ID, "instance", "", "read", "manage").Want(201)
	check("trigger true", "read true")
	onSpace := grant(owner, sam.ID, "space", alerts.Space, "write").Want(201).Text("id")
	check("trigger true", "write true")

	n.Grant(sam.ID, alerts, "read") // It takes the place of the first.
	owner.Get("/grants/" + first).Want(404)
	check("write true", "write true")
	del(owner, "/grants/"+onSpace).Want(204)
	check("read true", "read true")
	wantList(t, "grants", texts(owner.Get("/grants?subject_id="+sam.ID).Want(200), "items.#.target_kind"), "instance", "channel")
}

func TestNobodyGrantsMoreThanTheyHold(t *testing.T) {
	n := start(t)
	owner, alerts, other := n.Owner(), n.Alerts(), n.Channel("other", "text")
	alex, sam, robin := member(n, "alex", alerts, "write", "manage"), n.User("sam"), n.User("robin")
	pager, helper := newApp(n), newAgent(n)
	higher, ofApp := n.Grant(robin.ID, alerts, "trigger"), n.Grant(pager.ID, alerts, "read")

	for name, c := range map[string]struct {
		got  answer
		want string
	}{
		"their own level":         {grant(alex, sam.ID, "channel", alerts.ID, "write", "manage"), "201"},
		"a higher level":          {grant(alex, sam.ID, "channel", alerts.ID, "trigger"), "403 level_insufficient"},
		"more to themselves":      {grant(alex, alex.ID, "channel", alerts.ID, "trigger"), "403 level_insufficient"},
		"lowering a higher grant": {grant(alex, robin.ID, "channel", alerts.ID, "read"), "403 level_insufficient"},
		"taking a higher grant":   {del(alex, "/grants/"+higher), "403 level_insufficient"},
		"the space":               {grant(alex, sam.ID, "space", alerts.Space, "read"), "403 capability_missing"},
		"the instance":            {grant(alex, sam.ID, "instance", "", "read"), "403 capability_missing"},
		"a hidden channel":        {grant(alex, sam.ID, "channel", other.ID, "read"), "404"},
		"a manager to an agent":   {grant(alex, helper.ID, "channel", alerts.ID, "read"), "403 owner_only"},
		"a manager from an app":   {del(alex, "/grants/"+ofApp), "403 owner_only"},
		"trigger to an agent":     {grant(owner, helper.ID, "channel", alerts.ID, "trigger"), "403 subject_kind_not_allowed"},
		"manage to an app":        {grant(owner, pager.ID, "channel", alerts.ID, "read", "manage"), "403 subject_kind_not_allowed"},
		"to nobody":               {grant(owner, nothing, "channel", alerts.ID, "read"), "400"},
		"a channel without an id": {grant(owner, sam.ID, "channel", "", "read"), "400"},
		"a space as a channel":    {grant(owner, sam.ID, "channel", alerts.Space, "read"), "400"},
		"the nil id as a channel": {grant(owner, sam.ID, "channel", "00000000-0000-0000-0000-000000000000", "read"), "400"},
	} {
		if got := outcome(c.got); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	denials := owner.Get("/audit/events?action=grant.delete&actor_id=" + alex.ID).Want(200)
	wantList(t, "audited refusals", texts(denials, "items.#.reason"), "owner_only", "level_insufficient")
}

func TestAChangeOfRightsBindsEveryNodeAtOnce(t *testing.T) {
	a := start(t)
	b := a.Join()
	alerts, sam := a.Alerts(), on(b, a.User("sam"))
	for range 5 {
		granted := a.Grant(sam.ID, alerts, "write")
		say(sam, alerts.Thread, "Still here")
		del(a.Owner(), "/grants/"+granted).Want(204)
		sam.Post(messagesOf(alerts.Thread), J{"content_md": "Too late"}).Want(404)
		sam.Get(messagesOf(alerts.Thread)).Want(404)
	}
}

func TestAudit(t *testing.T) {
	n := start(t)
	owner, alerts, sam := n.Owner(), n.Alerts(), n.User("sam")
	granted := n.Grant(sam.ID, alerts, "read")
	if again := n.Grant(sam.ID, alerts, "read"); again != granted {
		t.Errorf("the same grant again is %s, want %s", again, granted)
	}
	owner.Get("/audit/events?action=grant.create&actor_id="+owner.ID).Want(200).Has(
		"items.#", "2", "items.0.details.no_change", "true", "items.1.details.no_change", "",
		"items.1.outcome", "allow", "items.1.actor_handle", "admin", "items.1.target_id", alerts.ID, "items.1.details.subject_id", sam.ID)

	pager, helper := newApp(n), newAgent(n)
	for action, repeat := range map[string]func() answer{
		"grant.delete":    func() answer { return del(owner, "/grants/"+granted) },
		"user.disable":    func() answer { return owner.Post("/users/"+sam.ID+"/disable", nil) },
		"channel.archive": func() answer { return owner.Post("/channels/"+alerts.ID+"/archive", nil) },
		"app.uninstall":   func() answer { return owner.Post("/apps/"+pager.ID+"/uninstall", nil) },
		"agent.delete":    func() answer { return del(owner, "/agents/"+helper.ID) },
	} {
		repeat().Want(204)
		repeat().Want(204)
		owner.Get("/audit/events?action="+action).Has("items.#", "2", "items.0.details.no_change", "true", "items.1.details.no_change", "")
	}

	patch(owner, "/users/"+owner.ID, J{"owner": false}).Want(409)
	owner.Get("/audit/events?action=user.update").Has("items.#", "0") // It went with its transaction.

	for _, statement := range []string{"UPDATE audit_events SET action = ''", "DELETE FROM audit_events", "TRUNCATE audit_events"} {
		_, err := n.DB.Exec(t.Context(), statement)
		wantError(t, err, "append-only")
	}
}

func TestDenialsAreAggregated(t *testing.T) {
	n := start(t, func(c *config.Config) { c.Audit.DenyAggregateWindow = time.Hour })
	owner, sam := n.Owner(), n.User("sam")
	denials := "/audit/events?action=app.read&actor_id=" + sam.ID
	for range 6 {
		sam.Get("/apps/" + ids.New().String()).Want(403)
	}
	owner.Get(denials).Has("items.#.count", "[1]", "items.0.outcome", "deny", "items.0.reason", "owner_only")

	next := n.Join(func(c *config.Config) { c.Audit.DenyAggregateWindow = 20 * time.Millisecond })
	if err := n.Stop(); err != nil { // The end of a node ends its window.
		t.Fatal(err)
	}
	owner = on(next, owner)
	owner.Get(denials).Has("items.#.count", "[5,1]")

	atOnce(10, func(int) answer { return on(next, sam).Get("/apps") })
	servertest.Eventually(t, "every refusal to be counted", func() bool {
		return count(next, "SELECT sum(count) FROM audit_events WHERE action = 'app.read'") == 16
	})
}

func TestApps(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	manifest := J{
		"slug": "pager", "name": "Pager", "events": []string{"message.created"},
		"scopes": J{"required": []string{"messages:read"}, "optional": []string{"events:subscribe"}},
	}
	install := func(scopes []string, events ...string) answer {
		return owner.Post("/apps", J{"manifest": manifest, "granted_scopes": scopes, "event_subscriptions": events})
	}
	read, listen := []string{"messages:read"}, []string{"messages:read", "events:subscribe"}
	install(nil).Want(400).Has("errors.0.pointer", "/granted_scopes", "errors.0.code", "required")
	install(allScopes).Want(400).Has("errors.0.pointer", "/granted_scopes/1", "errors.0.code", "not_in_manifest")
	install(read, "message.created").Want(400).Has("errors.0.code", "not_granted")
	install(listen, "thread.moved").Want(400).Has("errors.0.code", "not_in_manifest")
	install(listen, "agent.invocation").Want(400).Has("errors.0.code", "not_subscribable")

	id := install(listen).Want(201).Has("state", "active", "event_subscriptions.0", "message.created", "installed_by", owner.ID).Text("id")
	install(listen).Want(409).Has("reason", "handle_taken")
	owner.Get("/principals/"+id+"/tokens").Has("items.#", "0")
	owner.Get("/grants?subject_id="+id).Has("items.#", "0")

	app, pager, narrow := "/apps/"+id, tokenFor(owner, id), tokenFor(owner, id, "messages:read", "messages:write")
	pager.Get(messagesOf(alerts.Thread)).Want(404)
	n.Grant(id, alerts, "write")
	pager.Get("/events").Want(200)
	narrow.Get("/events").Want(403).Has("reason", "scope_missing")
	narrow.Post(messagesOf(alerts.Thread), J{"content_md": "Hello"}).Want(403).Has("reason", "scope_missing")

	put(owner, app+"/scopes", J{"granted_scopes": []string{listen[1], listen[0]}}).Want(200)
	owner.Get("/audit/events?action=app.set_scopes").Has("items.0.details.no_change", "true")
	put(owner, app+"/scopes", J{"granted_scopes": read}).Want(200).Has("event_subscriptions.#", "0")
	pager.Get("/events").Want(403).Has("reason", "scope_missing")

	owner.Post(app+"/suspend", nil).Want(204)
	pager.Get(messagesOf(alerts.Thread)).Want(401)
	owner.Post(app+"/resume", nil).Want(204)
	pager.Get(messagesOf(alerts.Thread)).Want(200)

	owner.Post(app+"/uninstall", nil).Want(204)
	pager.Get("/me").Want(401)
	owner.Get(app).Want(200).Has("state", "uninstalled")
	owner.Get("/apps").Has(`items.#(slug=="pager")`, "")
	owner.Get("/grants?subject_id="+id).Has("items.#", "0")
	owner.Post(app+"/resume", nil).Want(409).Has("reason", "app_not_installed")
	put(owner, app+"/scopes", J{"granted_scopes": read}).Want(409).Has("reason", "app_not_installed")
	install(listen).Want(201)
	pager.Get("/me").Want(401)
}
