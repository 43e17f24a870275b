package main

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/ids"
)

// subscriber is an app that may read the channel alerts, with its subscriptions.
type subscriber struct {
	*node
	app           string
	subscriptions []string
}

func (n *node) newSubscriber() *subscriber {
	scopes, id := []string{"events:subscribe", "messages:read"}, ids.New().String()
	app := must(bothyv1.NewAppServiceClient(n.conn).InstallApp(n.owner, &bothyv1.InstallAppRequest{
		Manifest:      &bothyv1.Manifest{Slug: id, Name: "Receiver", Scopes: &bothyv1.ManifestScopes{Required: scopes}, Events: []string{"message.created"}},
		GrantedScopes: scopes,
	}))
	n.grantRead(app.GetId(), n.alerts.GetId())
	return &subscriber{node: n, app: app.GetId()}
}

func (s *subscriber) subscribe(path string, count int) {
	for range count {
		created := must(bothyv1.NewWebhookServiceClient(s.conn).CreateWebhookSubscription(s.owner, &bothyv1.CreateWebhookSubscriptionRequest{
			AppId: s.app, Url: "https://" + s.receiver.addr() + path + ids.New().String(), EventTypes: []string{"message.created"},
		}))
		s.subscriptions = append(s.subscriptions, created.GetSubscription().GetId())
	}
}

func (s *subscriber) remove() {
	must(bothyv1.NewAppServiceClient(s.conn).SuspendApp(s.owner, &bothyv1.SuspendAppRequest{AppId: s.app}))
	for _, id := range s.subscriptions {
		must(bothyv1.NewWebhookServiceClient(s.conn).DeleteWebhookSubscription(s.owner, &bothyv1.DeleteWebhookSubscriptionRequest{SubscriptionId: id}))
	}
	if s.receiver.inversions.Load() > 0 {
		check(errors.New("a delivery arrived out of order"))
	}
}

func (s *subscriber) post(posts int) {
	var all errgroup.Group
	const senders = 10
	for range senders {
		conn, in := dialHTTP(s.http), s.newInput()
		defer conn.Close()
		all.Go(func() (err error) {
			for i := 0; i < posts/senders && err == nil; i++ {
				var r request
				plain.write(in, &r)
				err = conn.post(s.plain, &r)
			}
			return err
		})
	}
	check(all.Wait())
}

// backlog suspends the app, posts, and waits until every delivery is pending.
func (s *subscriber) backlog(posts int) {
	must(bothyv1.NewAppServiceClient(s.conn).SuspendApp(s.owner, &bothyv1.SuspendAppRequest{AppId: s.app}))
	s.post(posts)
	last := &bothyv1.GetWebhookSubscriptionRequest{SubscriptionId: s.subscriptions[len(s.subscriptions)-1]}
	s.await("the backlog", func() bool {
		return must(bothyv1.NewWebhookServiceClient(s.conn).GetWebhookSubscription(s.owner, last)).GetPendingCount() == int64(posts)
	})
}

func (s *subscriber) resume() {
	must(bothyv1.NewAppServiceClient(s.conn).ResumeApp(s.owner, &bothyv1.ResumeAppRequest{AppId: s.app}))
}

func (n *node) await(what string, done func() bool) {
	for began := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		check(n.ctx.Err())
		if time.Since(began) > 2*time.Minute {
			check(errors.New("gave up waiting for " + what))
		}
	}
}

// draining times how fast a backlog reaches healthy receivers, from the resume to the last delivery, with
// the TLS handshakes.
func draining(healthy, hanging, posts int) *figure {
	name := plural(healthy+hanging, "subscription")
	if hanging > 0 {
		name += ", a tenth hanging"
	}
	return &figure{name: name, sample: func(n *node) float64 {
		n.forgetPosts()
		s := n.newSubscriber()
		defer s.remove()
		s.subscribe(hangingPath, hanging)
		s.subscribe(healthyPath, healthy)
		s.backlog(posts)
		return n.deliveryRate(healthy*posts, s.resume)
	}}
}

// flowing times from the first post to the last delivery, so that storing and queueing count too.
func flowing(subscriptions, posts int) *figure {
	return &figure{name: plural(subscriptions, "subscription") + ", with the posting", sample: func(n *node) float64 {
		n.forgetPosts()
		s := n.newSubscriber()
		defer s.remove()
		s.subscribe(healthyPath, subscriptions)
		return n.deliveryRate(subscriptions*posts, func() { s.post(posts) })
	}}
}

func (n *node) deliveryRate(count int, start func()) float64 {
	before, began := n.receiver.taken.Load(), time.Now()
	start()
	n.await("the deliveries", func() bool { return n.receiver.taken.Load()-before >= int64(count) })
	return float64(count) / time.Since(began).Seconds()
}

// impatient samples f on a node that gives up and retries several times within a sample.
func impatient(f *figure) *figure {
	return &figure{name: f.name + " and timing out", sample: func(n *node) float64 {
		usual := n.env
		defer func() { n.env = usual; n.restart() }()
		n.env = append(slices.Clone(usual), "BOTHY_WEBHOOK_DELIVERY_TIMEOUT=300ms", "BOTHY_WEBHOOK_RETRY_BACKOFF_BASE=10ms", "BOTHY_WEBHOOK_RETRY_BACKOFF_CAP=20ms")
		n.restart()
		return f.sample(n)
	}}
}

// deliveries compares signed, ordered deliveries with what PostgreSQL itself can commit.
func (b *bench) deliveries() {
	single, parallel := pgbench(1), pgbench(busy)
	one, fifty, many := draining(1, 0, 5000), draining(50, 0, 600), draining(manyOf, 0, 40)
	fiftyHanging, manyHanging := draining(45, 5, 600), draining(manyOf*9/10, manyOf/10, 40)
	one.over, one.atLeast = single, 0.45
	fifty.over, fifty.atLeast = parallel, 0.5
	many.over = parallel
	fiftyHanging.over, fiftyHanging.atLeast = fifty, 0.9
	manyHanging.over, manyHanging.atLeast = many, 0.9
	fiftyFailing, oneFlowing, fiftyFlowing := impatient(fiftyHanging), flowing(1, 3000), flowing(50, 600)
	fiftyFailing.over, fiftyFailing.atLeast = impatient(fifty), 0.9
	oneFlowing.over, fiftyFlowing.over = single, parallel
	b.rates("Ordered deliveries a second", single, one, oneFlowing, parallel, fifty, fiftyHanging, fiftyFailing, fiftyFlowing, many, manyHanging)
}

func (n *node) receiverP99() float64 {
	s := n.newSubscriber()
	defer s.remove()
	s.subscribe(timedPath, 1)
	return n.arrivalP99(overREST, n.receiver.arrivals, 1)
}

// fillDeliveries writes finished deliveries straight into the tables, for an app that is then uninstalled.
func (n *node) fillDeliveries(count int) {
	s := n.newSubscriber()
	s.subscribe(healthyPath, 1)
	n.filledSubscription = s.subscriptions[0]
	must(bothyv1.NewAppServiceClient(n.conn).UninstallApp(n.owner, &bothyv1.UninstallAppRequest{AppId: s.app}))
	n.sql(`
		INSERT INTO webhook_history (lane, seq, event_id, created_at, started_at, entry, attempts, duration_ms, response_code, status, attempted, error)
		SELECT (SELECT lane FROM webhook_subscriptions WHERE id = $1), seq, id, now(), now(), 1, 1, 3, 204, 'succeeded', true, ''
		FROM events ORDER BY seq DESC LIMIT $2::bigint`, n.filledSubscription, strconv.Itoa(count))
}
