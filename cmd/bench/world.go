package main

import (
	"fmt"
	"log"
	"path"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
)

// manyOf is how many webhooks, grants, streams and subscriptions count as many.
const manyOf = 1000

// hook is where posts go: a webhook, or else a thread that the holder of token writes in through the API.
type hook struct{ id, token, app, thread string }

// world is what a node has been given to work with.
type world struct {
	// alerts takes the posts of the load. history is only read, and holds the fill.
	alerts, history                      *bothyv1.Channel
	plain, grouping, templated, expected hook
	// many holds a webhook in each of many channels.
	many []hook
	// The sessions of a user who may read history alone, and of one who may also read many channels.
	oneGrant, manyGrants string
	filledSubscription   string
}

func (n *node) furnish() {
	channels := bothyv1.NewChannelServiceClient(n.conn)
	n.alerts = must(channels.ListChannels(n.owner, &bothyv1.ListChannelsRequest{})).GetItems()[0]
	n.history = n.newChannel(n.alerts.GetSpaceId(), "history")
	n.plain = n.newHook(&bothyv1.CreateIncomingWebhookRequest{ChannelId: n.alerts.GetId()})
	n.grouping = n.newHook(&bothyv1.CreateIncomingWebhookRequest{ChannelId: n.alerts.GetId(), GroupAlerts: true})
	n.expected = n.newHook(&bothyv1.CreateIncomingWebhookRequest{ChannelId: n.alerts.GetId(), ExpectEvery: durationpb.New(24 * time.Hour)})
	n.templated = n.newHook(&bothyv1.CreateIncomingWebhookRequest{ChannelId: n.alerts.GetId(), Template: `"**" + escape(body.check) + "** " + escape(body.note)`})

	var alex, sam string
	alex, n.oneGrant = n.newUser("alex")
	sam, n.manyGrants = n.newUser("sam")
	n.grantRead(alex, n.history.GetId())
	n.grantRead(alex, n.alerts.GetId())
	n.grantRead(sam, n.history.GetId())
	space := must(bothyv1.NewSpaceServiceClient(n.conn).CreateSpace(n.owner, &bothyv1.CreateSpaceRequest{Name: "Many"})).GetId()
	for i := range manyOf {
		channel := n.newChannel(space, fmt.Sprint("service-", i)).GetId()
		n.many = append(n.many, n.newHook(&bothyv1.CreateIncomingWebhookRequest{ChannelId: channel}))
		n.grantRead(sam, channel)
	}
}

func (n *node) newChannel(space, name string) *bothyv1.Channel {
	return must(bothyv1.NewChannelServiceClient(n.conn).CreateChannel(n.owner, &bothyv1.CreateChannelRequest{SpaceId: space, Name: name}))
}

func (n *node) newHook(r *bothyv1.CreateIncomingWebhookRequest) hook {
	r.Name = "Load"
	created := must(bothyv1.NewIncomingWebhookServiceClient(n.conn).CreateIncomingWebhook(n.owner, r))
	return hook{id: created.GetWebhook().GetId(), token: path.Base(created.GetUrl()), app: created.GetWebhook().GetAppId()}
}

func (n *node) newUser(handle string) (id, token string) {
	const password = "EXAMPLE-password"
	user := must(bothyv1.NewUserServiceClient(n.conn).CreateUser(n.owner, &bothyv1.CreateUserRequest{Handle: handle, DisplayName: handle, Password: password}))
	return user.GetId(), n.signIn(handle, password)
}

func (n *node) grantRead(subject, channel string) {
	must(bothyv1.NewGrantServiceClient(n.conn).CreateGrant(n.owner,
		&bothyv1.CreateGrantRequest{SubjectId: subject, TargetKind: "channel", TargetId: &channel, Level: "read"}))
}

func (n *node) filled() int { return max(n.messages, 200) }

// fill writes the history straight into the tables, as the write path would have left it. The empty
// database gets only the few messages that a list needs.
func (n *node) fill() {
	count := n.filled()
	log.Printf("filling a database with %d messages", count)
	n.sql(`
		CREATE FUNCTION pg_temp.id(n bigint) RETURNS uuid IMMUTABLE
			RETURN ('0190000000007000' || '8' || lpad(to_hex(n), 15, '0'))::uuid;
		INSERT INTO messages (id, thread_id, author_id, thread_seq, created_at, origin, content_md)
		SELECT pg_temp.id(n), $2, $5, n, now(), 'app', substr($6, (n % 1000)::integer + 1, 300) FROM generate_series(1, $1::bigint) n;
		INSERT INTO post_receipts (owner_id, key, message_id, thread_id, request_hash)
		SELECT $5::uuid, pg_temp.id(n), pg_temp.id(n), $2::uuid, substr(sha256(n::text::bytea), 1, 16) FROM generate_series(1, $1::bigint, 10) n
		UNION ALL -- Half of the receipts are for delivery ids, which come in no order.
		SELECT $7, gen_random_uuid(), pg_temp.id(n), $2, substr(sha256(n::text::bytea), 1, 16) FROM generate_series(2, $1::bigint, 10) n;
		INSERT INTO events (seq, occurred_at, id, actor_id, space_id, channel_id, thread_id, message_id, message_version, message_bytes, type)
		SELECT (SELECT max(seq) FROM events) + n, now(), pg_temp.id(n), $5, $4, $3, $2, pg_temp.id(n), 1, 300, 'message.created'
		FROM generate_series(1, $1::bigint) n`,
		strconv.Itoa(count), n.history.GetMainThreadId(), n.history.GetId(), n.history.GetSpaceId(), n.plain.app, string(n.newInput().text(1300)), n.plain.id)
	n.fillDeliveries(max(n.messages/5, 200))
	n.sql("VACUUM ANALYZE")
	n.sql("CHECKPOINT")
}

// forgetPosts keeps the empty database empty. The full one grows.
func (n *node) forgetPosts() {
	if n.messages > 0 {
		return
	}
	n.sql(`
		SELECT FROM log_head FOR UPDATE;
		UPDATE log_head SET floor_seq = greatest(floor_seq, (SELECT max(seq) FROM events));
		CREATE TEMPORARY TABLE kept_messages AS SELECT * FROM messages WHERE thread_id = $1;
		CREATE TEMPORARY TABLE kept_events AS SELECT * FROM events WHERE channel_id = $2 AND type = 'message.created';
		CREATE TEMPORARY TABLE kept_deliveries AS SELECT * FROM webhook_history WHERE lane = (SELECT lane FROM webhook_subscriptions WHERE id = $3);
		TRUNCATE messages, events, message_revisions, message_slots, post_receipts, webhook_history;
		DELETE FROM threads WHERE kind = 'topic';
		INSERT INTO webhook_history TABLE kept_deliveries;
		INSERT INTO messages TABLE kept_messages;
		INSERT INTO events TABLE kept_events`, n.history.GetMainThreadId(), n.history.GetId(), n.filledSubscription)
	n.sql("VACUUM threads")
}
