package main

import (
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/ids"
)

// longestWait is the goal, in milliseconds, for how long any operation may hold up a post.
const longestWait = 250

// stalls times the slowest post while a large operation runs. It comes last, because it leaves many rows behind.
func (b *bench) stalls() {
	b.costs("Slowest post, database 1 ms away, ms",
		during("nothing else", func(n *node) func() { return func() { time.Sleep(n.span) } }),
		during("10,000 webhooks fall overdue", (*node).overdueWebhooks),
		during("an agent with 40,000 open runs is retired", (*node).agentWithRuns),
		during("retention empties a forum of 30,000 threads", (*node).expiredForum),
		during("a message with 2,000 versions of 60 KB is deleted", (*node).messageWithVersions),
		during("a user with 50,000 sessions is disabled", (*node).userWithSessions),
		during("a channel with 10,000 webhooks is archived", (*node).channelWithWebhooks),
		during("1,000 subscriptions fill up and their app is uninstalled", (*node).fullSubscriptions, "BOTHY_WEBHOOK_MAX_PENDING_PER_SUBSCRIPTION=5"),
		during("a user sends 500 edits at once", (*node).burstOfEdits),
		during("a user posts 300 deeply nested lists", (*node).nestedLists),
		during("100 posts at once run a costly template", (*node).costlyTemplates),
	)
}

// during posts one message after another while an operation runs. prepare sets that up and returns it.
func during(name string, prepare func(*node) func(), env ...string) *figure {
	return &figure{name: name, under: longestWait, sample: func(n *node) float64 {
		return n.withDistant(env, func(n *node) float64 { return n.slowestPost(prepare(n)) })
	}}
}

func (n *node) slowestPost(operation func()) float64 {
	conn, in := dialHTTP(n.http), n.newInput()
	defer conn.Close()
	post := func() error {
		var r request
		plain.write(in, &r)
		return conn.post(n.many[0], &r)
	}
	check(post()) // The node has only just started, and has yet to connect and prepare its statements.
	var ms []float64
	var over atomic.Bool
	var poster errgroup.Group
	poster.Go(func() (err error) {
		for ; !over.Load() && err == nil; time.Sleep(5 * time.Millisecond) {
			began := time.Now()
			err = post()
			ms = append(ms, time.Since(began).Seconds()*1000)
		}
		return err
	})
	func() {
		defer over.Store(true)
		operation()
	}()
	check(poster.Wait())
	return slices.Max(ms)
}

// want ends the run unless a query counts as many rows as an operation should have left.
func (n *node) want(rows int, from string, args ...string) {
	if got := n.sql("SELECT count(*) FROM "+from, args...); got != strconv.Itoa(rows) {
		check(fmt.Errorf("%s rows in place of %d: %s", got, rows, from))
	}
}

// awaitSlowly is [node.await] for a condition that is costly to check.
func (n *node) awaitSlowly(what, query string, args ...string) {
	n.await(what, func() bool { time.Sleep(250 * time.Millisecond); return n.sql(query, args...) == "t" })
}

func (n *node) scratchChannel(kind string) *bothyv1.Channel {
	return must(bothyv1.NewChannelServiceClient(n.conn).CreateChannel(n.owner,
		&bothyv1.CreateChannelRequest{SpaceId: n.alerts.GetSpaceId(), Name: ids.New().String(), Kind: &kind}))
}

// addWebhooks adds 10,000 webhooks to a channel. The other arguments are intervals in SQL.
func (n *node) addWebhooks(channel *bothyv1.Channel, expectEvery, dueIn string) {
	n.sql(`INSERT INTO incoming_webhooks (id, app_id, channel_id, name, token_hash, template, group_alerts, expect_every, due_at, created_by, created_at)
		SELECT gen_random_uuid(), $1, $2, 'Job ' || i, uuid_send(gen_random_uuid()), '', false, $3, now() + $4, $1, now()
		FROM generate_series(1, 10000) i`, n.plain.app, channel.GetId(), expectEvery, dueIn)
}

func (n *node) archive(channel *bothyv1.Channel) {
	must(bothyv1.NewChannelServiceClient(n.conn).ArchiveChannel(n.owner, &bothyv1.ArchiveChannelRequest{ChannelId: channel.GetId()}))
}

func (n *node) overdueWebhooks() func() {
	channel := n.scratchChannel("text")
	n.addWebhooks(channel, "2s", "2s")
	return func() {
		n.awaitSlowly("the notices", "SELECT last_seq >= 10000 FROM thread_ends WHERE thread_id = $1", channel.GetMainThreadId())
		n.want(10_000, "messages WHERE thread_id = $1 AND deleted_at IS NULL", channel.GetMainThreadId())
	}
}

func (n *node) channelWithWebhooks() func() {
	channel := n.scratchChannel("text")
	n.addWebhooks(channel, "0", "0")
	return func() {
		n.archive(channel)
		n.want(0, "incoming_webhooks WHERE channel_id = $1 AND revoked_at IS NULL", channel.GetId())
	}
}

func (n *node) agentWithRuns() func() {
	agents := bothyv1.NewAgentServiceClient(n.conn)
	agent := must(agents.CreateAgent(n.owner, &bothyv1.CreateAgentRequest{Handle: "helper", DisplayName: "Helper"})).GetId()
	n.sql(`INSERT INTO runs SELECT gen_random_uuid(), $1, gen_random_uuid(), $2, 'queued', now(), now() FROM generate_series(1, 40000)`,
		agent, n.alerts.GetMainThreadId())
	return func() {
		must(agents.DeleteAgent(n.owner, &bothyv1.DeleteAgentRequest{AgentId: agent}))
		n.awaitSlowly("the runs to fail", "SELECT NOT EXISTS (SELECT FROM runs WHERE agent_id = $1 AND state = 'queued')", agent)
	}
}

func (n *node) expiredForum() func() {
	forum := n.scratchChannel("forum").GetId()
	n.sql(`WITH added AS (
			INSERT INTO threads (id, channel_id, kind, title, created_by, created_at)
			SELECT gen_random_uuid(), $1, 'topic', 'Old', $2, now() - interval '2 days' FROM generate_series(1, 30000) RETURNING id, created_at
		)
		INSERT INTO messages (id, thread_id, author_id, thread_seq, created_at, origin, content_md)
		SELECT gen_random_uuid(), id, $2, 1, created_at, 'app', $3 FROM added`, forum, n.plain.app, string(n.newInput().text(smallBytes)))
	return func() {
		n.sql(`SELECT FROM log_head FOR UPDATE; UPDATE channels SET retention = '1 day' WHERE id = $1;
			INSERT INTO river_job (kind, args, max_attempts) VALUES ('chore', '{"name": "message retention"}', 1)`, forum)
		n.awaitSlowly("retention", "SELECT NOT EXISTS (SELECT FROM threads WHERE channel_id = $1)", forum)
	}
}

func (n *node) say(text string) string {
	return must(bothyv1.NewMessageServiceClient(n.conn).CreateMessage(n.owner,
		&bothyv1.CreateMessageRequest{ThreadId: n.alerts.GetMainThreadId(), ContentMd: text})).GetId()
}

func (n *node) messageWithVersions() func() {
	message := n.say("Status")
	n.sql(`INSERT INTO message_revisions SELECT $1, -i, NULL, now(), NULL, $2 FROM generate_series(1, 2000) i`, message, string(n.newInput().text(60_000)))
	return func() {
		must(bothyv1.NewMessageServiceClient(n.conn).DeleteMessage(n.owner, &bothyv1.DeleteMessageRequest{MessageId: message}))
		n.want(0, "message_revisions WHERE message_id = $1", message)
	}
}

func (n *node) userWithSessions() func() {
	user, _ := n.newUser("robin" + strconv.FormatInt(time.Now().UnixMilli(), 36))
	n.sql(`INSERT INTO tokens (id, principal_id, kind, name, hash, scopes, created_at)
		SELECT gen_random_uuid(), $1, 'ses', '', uuid_send(gen_random_uuid()), '{}', now() FROM generate_series(1, 50000)`, user)
	return func() {
		must(bothyv1.NewUserServiceClient(n.conn).DisableUser(n.owner, &bothyv1.DisableUserRequest{UserId: user}))
		n.want(0, "tokens WHERE principal_id = $1 AND revoked_at IS NULL", user)
	}
}

func (n *node) fullSubscriptions() func() {
	s, apps := n.newSubscriber(), bothyv1.NewAppServiceClient(n.conn)
	s.subscribe(healthyPath, manyOf)
	must(apps.SuspendApp(n.owner, &bothyv1.SuspendAppRequest{AppId: s.app}))
	return func() {
		s.post(10)
		n.awaitSlowly("the pauses", "SELECT bool_and(state = 'paused') FROM webhook_subscriptions WHERE app_id = $1", s.app)
		// At this distance it can outlast server.request_timeout. A repeat goes on where it has stopped.
		n.await("the uninstall", func() bool {
			_, err := apps.UninstallApp(n.owner, &bothyv1.UninstallAppRequest{AppId: s.app})
			if status.Code(err) == codes.Unavailable {
				log.Print("the uninstall ran out of time and is sent again")
				return false
			}
			check(err)
			return true
		})
		n.want(manyOf, "webhook_subscriptions WHERE app_id = $1 AND state = 'disabled'", s.app)
	}
}

// atOnce makes count calls, of which at most limit are under way together.
func atOnce(count, limit int, call func(i int) error) func() {
	return func() {
		var all errgroup.Group
		all.SetLimit(limit)
		for i := range count {
			all.Go(func() error { return call(i) })
		}
		check(all.Wait())
	}
}

func (n *node) burstOfEdits() func() {
	message, messages := n.say("Status"), bothyv1.NewMessageServiceClient(n.conn)
	return atOnce(500, 500, func(i int) error {
		_, err := messages.UpdateMessage(n.owner, &bothyv1.UpdateMessageRequest{MessageId: message, ContentMd: strconv.Itoa(i)})
		return err
	})
}

func (n *node) nestedLists() func() {
	request := &bothyv1.CreateMessageRequest{
		ThreadId: n.alerts.GetMainThreadId(), ContentMd: "@a\n\n" + strings.Repeat("- ", 16_000) + "x" + strings.Repeat("\n", 32_000),
	}
	return atOnce(300, busy, func(int) error {
		_, err := bothyv1.NewMessageServiceClient(n.conn).CreateMessage(n.owner, request)
		return err
	})
}

func (n *node) costlyTemplates() func() {
	h := n.newHook(&bothyv1.CreateIncomingWebhookRequest{
		ChannelId: n.alerts.GetId(), Template: `string(size(body.filter(a, body.exists(b, a + b < 0))))`,
	})
	request := &bothyv1.PostIncomingWebhookRequest{
		WebhookId: h.id, Token: h.token, Post: &bothyv1.PostIncomingWebhookRequest_Body{Body: []byte("[1" + strings.Repeat(",1", 199) + "]")},
	}
	return atOnce(100, 100, func(int) error {
		_, err := bothyv1.NewHookServiceClient(n.conn).PostIncomingWebhook(n.ctx, request)
		return err
	})
}
