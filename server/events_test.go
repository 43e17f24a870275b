package server_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/servertest"
)

func newestSeq(n *node) int { return count(n, "SELECT max(seq) FROM events") }

func TestListsAndStreamsShowTheSameAndOnlyWhatMayBeRead(t *testing.T) {
	n := start(t)
	owner, alerts, hidden := n.Owner(), n.Alerts(), n.Channel("hidden", "text")
	sam, after := member(n, "sam", alerts, "read"), "after="+strconv.Itoa(newestSeq(n))
	say(owner, hidden.Thread, "Hidden")
	message := say(owner, alerts.Thread, "One\n\ndata: line")
	say(owner, hidden.Thread, "Hidden too")

	list := sam.Get("/events?"+after).Want(200).Has("items.#", "1", "seq", strconv.Itoa(newestSeq(n)), "next_cursor", "",
		"items.0.type", "message.created", "items.0.actor.id", owner.ID, "items.0.actor.kind", "user", "items.0.payload.message.id", message,
		"items.0.scope.space_id", alerts.Space, "items.0.scope.channel_id", alerts.ID, "items.0.scope.thread_id", alerts.Thread)
	listed := &bothyv1.Event{}
	if err := protojson.Unmarshal([]byte(list.Text("items.0")), listed); err != nil {
		t.Fatal(err)
	}
	sam.Get("/events?channel_id="+hidden.ID).Want(200).Has("items.#", "0")

	for name, watch := range transports {
		if got := watch(sam, after).event(); !proto.Equal(got, listed) {
			t.Errorf("%s has %v, and the list %v", name, got, listed)
		}
		fromNow, narrowed := watch(sam, ""), watch(owner, "channel_id="+alerts.ID)
		say(owner, hidden.Thread, "Hidden")
		say(owner, alerts.Thread, name)
		wantList(t, name, append(fromNow.texts(1), narrowed.texts(1)...), name, name)
	}

	last := strconv.Itoa(newestSeq(n))
	say(owner, alerts.Thread, "Missed")
	wantList(t, "after Last-Event-ID", watchSSE(sam, "after=0", last).texts(1), "Missed")
	watchSSE(sam, "", "junk").wantEnd("a bad Last-Event-ID", fault.ValidationFailed)
}

func TestEventsPastRetentionAskForAResync(t *testing.T) {
	n := start(t)
	alerts := n.Alerts()
	script := tokenFor(n.Owner(), n.Owner().ID)
	say(script, alerts.Thread, "Old")
	last := newestSeq(n)
	script.Get("/events?after=" + strconv.Itoa(last+1)).Want(410) // From a history that this log never had.

	n.Clock.Advance(n.Config.Sync.EventRetention + time.Hour)
	n.Join(asWorker)
	servertest.Eventually(t, "retention", func() bool { return count(n, "SELECT count(*) FROM events") == 0 })
	say(script, alerts.Thread, "New")

	lost := "after=" + strconv.Itoa(last-1)
	script.Get("/events?"+lost).Want(410).Has("code", "resync_required")
	for name, watch := range transports {
		watch(script, lost).wantEnd(name, fault.ResyncRequired)
	}
	for _, query := range []string{"", "after=" + strconv.Itoa(last)} {
		script.Get("/events?"+query).Want(200).Has("items.#", "1", "items.0.seq", strconv.Itoa(last+1))
	}
	wantList(t, "messages", contents(script, alerts.Thread), "New", "Old")
}

// A seq that committed late would be missing from a reader that had already moved past it.
func TestSeqRisesInCommitOrderOnTwoNodes(t *testing.T) {
	a := start(t)
	owners, alerts := []*client{a.Owner(), on(a.Join(), a.Owner())}, a.Alerts()
	const writers, each = 8, 20
	first := newestSeq(a)
	streams := []stream{watchGRPC(owners[0], ""), watchSSE(owners[1], "", "")}

	var all sync.WaitGroup
	defer all.Wait()
	for w := range writers {
		all.Go(func() {
			for i := range each {
				request := J{"content_md": "Hello"}
				if i%2 == 0 { // These take the path with a transaction.
					request["client_msg_id"] = ids.New().String()
				}
				owners[w%2].Post(messagesOf(alerts.Thread), request).Has("content_md", "Hello")
			}
		})
	}
	all.Go(func() { // Each of these makes the posts under way stale.
		for i := range 5 {
			patch(owners[i%2], "/spaces/"+alerts.Space, J{"name": strconv.Itoa(i)}).Has("name", strconv.Itoa(i))
		}
	})

	seen := first
	servertest.Eventually(t, "every event in the list", func() bool {
		for _, seq := range texts(owners[seen%2].Get("/events?after="+strconv.Itoa(seen)).Want(200), "items.#.seq") {
			if seen++; seq != strconv.Itoa(seen) {
				t.Fatalf("the list has %s in place of %d", seq, seen)
			}
		}
		return seen >= first+writers*each
	})
	for _, s := range streams {
		for i := int64(1); i <= writers*each; i++ {
			if e := s.event(); e.GetSeq() != int64(first)+i || e.GetPayload().GetMessage().GetThreadSeq() != i {
				t.Fatalf("event %d after seq %d is %v", i, first, e)
			}
		}
	}
	all.Wait()
	if stored := count(a, "SELECT count(*) FROM messages"); stored != writers*each {
		t.Errorf("%d messages are stored, want %d", stored, writers*each)
	}
}

func TestAStreamFollowsTheRightsOfItsReader(t *testing.T) {
	a := start(t)
	b := a.Join()
	owner, alerts, other := a.Owner(), a.Alerts(), a.Channel("other", "text")
	sam, pager := member(a, "sam", other, "read"), newApp(a, allScopes...)
	a.Grant(pager.ID, other, "read")

	for name, watch := range transports {
		script := on(b, tokenFor(sam, sam.ID))
		events := watch(script, "")
		granted := a.Grant(sam.ID, alerts, "read")
		say(owner, alerts.Thread, "Granted")
		wantList(t, name, events.texts(1), "Granted")

		del(owner, "/grants/"+granted).Want(204)
		say(owner, alerts.Thread, "Hidden")
		say(owner, other.Thread, "Still granted")
		wantList(t, name, events.texts(1), "Still granted")

		del(sam, "/tokens/"+sam.Get("/principals/"+sam.ID+"/tokens").Text("items.0.id")).Want(204)
		say(owner, other.Thread, "Too late")
		events.wantEnd(name+" after a revoke", fault.Unauthenticated)

		events = watch(on(b, pager), "")
		put(owner, "/apps/"+pager.ID+"/scopes", J{"granted_scopes": []string{"events:subscribe"}}).Want(200)
		say(owner, other.Thread, "Too late")
		events.wantEnd(name+" without its scope", fault.Forbidden)
		put(owner, "/apps/"+pager.ID+"/scopes", J{"granted_scopes": allScopes}).Want(200)

		brief := owner.Post("/principals/"+owner.ID+"/tokens", J{"name": "Brief", "expires_at": a.Clock.Now().Add(time.Minute)}).Want(201)
		events = watch(&client{Node: b, Token: brief.Text("secret")}, "")
		a.Clock.Advance(time.Minute)
		say(owner, other.Thread, "Too late")
		events.wantEnd(name+" after expiry", fault.Unauthenticated)
	}
}

func TestASlowReaderCatchesUpWithoutAGap(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	slow, quick := watchGRPC(owner, ""), watchGRPC(owner, "")
	// Several times what the node keeps of the log's tail, and what gRPC buffers.
	const posts = 80
	padding := strings.Repeat(".", 60_000)
	for i := range posts {
		say(owner, alerts.Thread, strconv.Itoa(i)+padding)
		quick.event()
	}
	for name, s := range map[string]stream{"the slow reader": slow, "a late reader": watchSSE(owner, "after=0", "")} {
		for i, text := range s.texts(posts) {
			if text != strconv.Itoa(i)+padding {
				t.Fatalf("%s got %.10q as message %d", name, text, i)
			}
		}
	}
}
