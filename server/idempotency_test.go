package server_test

import (
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/servertest"
)

const (
	key    = "Idempotency-Key"
	replay = "Idempotent-Replay"
)

func TestIdempotencyKey(t *testing.T) {
	n := start(t)
	owner, alerts, ops := n.Owner(), n.Alerts(), J{"name": "Ops"}
	first := owner.Post("/spaces", ops, key, "a").Want(201)
	wantHeader(t, first, replay, "")
	wantHeader(t, owner.Post("/spaces", "{ \"name\": \"\\u004fps\" }\n", key, "a").Want(201).Has("@ugly", first.Text("@ugly")), replay, "true")

	var header metadata.MD
	ctx := metadata.AppendToOutgoingContext(servertest.WithToken(t.Context(), owner.Token), key, "a")
	space, err := bothyv1.NewSpaceServiceClient(n.Dial(n.Addrs.GRPC)).CreateSpace(ctx, &bothyv1.CreateSpaceRequest{Name: "Ops"}, grpc.Header(&header))
	if err != nil || space.GetId() != first.Text("id") || len(header.Get(replay)) != 1 {
		t.Errorf("the same over gRPC: got %v, %v, %v", space, header, err)
	}

	owner.Post("/spaces", J{"name": "Other"}, key, "a").Want(422).Has("code", "idempotency_key_reuse")
	owner.Post("/spaces/"+alerts.Space+"/channels", ops, key, "a").Want(422)
	member(n, "sam", alerts, "write").Post(messagesOf(alerts.Thread), J{"content_md": "Mine"}, key, "a").Want(201)

	owner.Post("/spaces", ops, key, "").Want(400)
	owner.Post("/spaces", ops, key, strings.Repeat("k", 256)).Want(400)
	longest := strings.Repeat("k", 255)
	owner.Post("/spaces/"+alerts.Space+"/channels", J{"name": "alerts"}, key, longest).Want(409) // A refusal leaves the key free.
	owner.Post("/spaces/"+alerts.Space+"/channels", J{"name": "other"}, key, longest).Want(201)

	n.Clock.Advance(n.Config.Sync.IdempotencyKeyTTL)
	wantHeader(t, owner.Post("/spaces", J{"name": "Other"}, key, "a").Want(201), replay, "")
	wantList(t, "spaces", texts(owner.Get("/spaces"), "items.#.name"), "General", "Ops", "Other")
	n.Join(asWorker)
	servertest.Eventually(t, "old keys to go", func() bool { return count(n, "SELECT count(*) FROM idempotency_keys") == 1 })
}

func TestASecretIsNeverReplayed(t *testing.T) {
	n := start(t)
	owner := n.Owner()
	for path, shown := range map[string]string{
		"/principals/" + owner.ID + "/tokens":               "secret",
		"/channels/" + n.Alerts().ID + "/incoming-webhooks": "url",
	} {
		secret := owner.Post(path, J{"name": "Once"}, key, path).Want(201).Text(shown)
		owner.Post(path, J{"name": "Once"}, key, path).Want(409).Has("reason", "one_time_secret")
		owner.Get(path).Has(`items.#(name=="Once")#|#`, "1")
		wantNowhere(n, secret[len(secret)-40:])
	}
	if stored := count(n, "SELECT count(answer) FROM idempotency_keys"); stored != 0 {
		t.Errorf("%d answers are stored", stored)
	}
}

func TestOneKeyOnTwoNodesAtOnceCreatesOnce(t *testing.T) {
	n := start(t)
	owners := []*client{n.Owner(), on(n.Join(), n.Owner())}
	answers := atOnce(10, func(i int) answer { return owners[i%2].Post("/spaces", J{"name": "Ops"}, key, "a") })
	id, replays := owners[0].Get("/spaces").Has("items.#", "2").Text("items.1.id"), 0
	for _, a := range answers {
		replays += len(a.Want(201).Has("id", id).Header.Values(replay))
	}
	if replays != len(answers)-1 {
		t.Errorf("%d of %d are replays", replays, len(answers))
	}
}

func TestThereIsNoReplayWithoutTheRights(t *testing.T) {
	n := start(t)
	alerts, sam := n.Alerts(), n.User("sam")
	post := func() answer { return sam.Post(messagesOf(alerts.Thread), J{"content_md": "Once"}, key, "a") }
	n.Grant(sam.ID, alerts, "write")
	id := post().Want(201).Text("id")

	lowered := n.Grant(sam.ID, alerts, "read")
	post().Want(403)
	del(n.Owner(), "/grants/"+lowered).Want(204)
	wantHeader(t, post().Want(404), replay, "")
	n.Grant(sam.ID, alerts, "write")
	post().Want(201).Has("id", id, "content_md", "Once")
}
