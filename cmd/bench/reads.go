package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	bothyv1 "example.com/bothy/gen/bothy/v1"
)

// readers is the number of connections that read at once.
const readers = 8

// reads times the API's lists, the console's pages and the command line.
func (b *bench) reads() {
	messages := func(n *node) string { return "/api/v1/threads/" + n.history.GetMainThreadId() + "/messages" }
	channel := func(n *node) string { return "/api/v1/channels/" + n.history.GetId() }
	oneGrant, manyGrants := func(n *node) string { return n.oneGrant }, func(n *node) string { return n.manyGrants }
	owner := func(n *node) string { return n.token }

	authorize := getting("Get a channel with 2 grants, REST", channel, oneGrant)
	authorizeMany := getting(fmt.Sprintf("Get a channel with %d grants, REST", manyOf), channel, manyGrants)
	authorizeMany.over = authorize
	b.table("Reads a second", authorize, authorizeMany,
		getting("List 50 messages, REST", messages, oneGrant),
		calling("List 50 messages, gRPC", func(n *node) func() error {
			client, ctx := bothyv1.NewMessageServiceClient(n.conn), n.as(n.oneGrant)
			return func() error {
				_, err := client.ListMessages(ctx, &bothyv1.ListMessagesRequest{ThreadId: n.history.GetMainThreadId()})
				return err
			}
		}),
		getting("List 50 events, REST", func(n *node) string { return fmt.Sprint("/api/v1/events?after=", n.amidHistory()) }, oneGrant),
		calling("List 50 events, gRPC", func(n *node) func() error {
			client, ctx, after := bothyv1.NewEventServiceClient(n.conn), n.as(n.oneGrant), n.amidHistory()
			return func() error {
				_, err := client.ListEvents(ctx, &bothyv1.ListEventsRequest{After: &after})
				return err
			}
		}),
	)
	b.table("Console and command line, ms",
		opening("Channel page", func(n *node) string { return "/channels/" + n.history.GetId() }, oneGrant),
		opening(fmt.Sprintf("Channel page with %d channels in the sidebar", manyOf), func(n *node) string { return "/channels/" + n.history.GetId() }, owner),
		opening("Subscription page", func(n *node) string { return "/subscriptions/" + n.filledSubscription }, owner),
		opening("Audit page", func(*node) string { return "/audit" }, owner),
		running("bothy --version", "--version"),
		running("bothy post", "post", "alerts", "The backup is done."),
	)
}

// amidHistory returns the seq of an event in the middle of the fill.
func (n *node) amidHistory() int64 {
	return must(strconv.ParseInt(n.sql("SELECT (min(seq) + max(seq)) / 2 FROM events WHERE channel_id = $1 AND type = 'message.created'", n.history.GetId()), 10, 64))
}

func getting(name string, path, token func(*node) string) *figure {
	return &figure{name: name, sample: func(n *node) float64 {
		path, auth := path(n), header{"Authorization", "Bearer " + token(n)}
		workers := make([]func() error, readers)
		for i := range workers {
			conn := dialHTTP(n.http)
			defer conn.Close()
			workers[i] = func() error { return conn.get(path, auth) }
		}
		return n.drive(workers)
	}}
}

func calling(name string, prepare func(*node) func() error) *figure {
	return &figure{name: name, sample: func(n *node) float64 { return n.drive(slices.Repeat([]func() error{prepare(n)}, readers)) }}
}

func opening(name string, path, token func(*node) string) *figure {
	return &figure{name: name, under: 100, sample: func(n *node) float64 {
		conn := dialHTTP(n.http)
		defer conn.Close()
		return medianMillis(func() {
			check(conn.get(path(n), header{"Accept", "text/html"}, header{"Cookie", "bothy_session=" + token(n)}))
		})
	}}
}

func running(name string, args ...string) *figure {
	return &figure{name: name, sample: func(n *node) float64 {
		return medianMillis(func() {
			if out, err := n.command(args...).CombinedOutput(); err != nil {
				check(fmt.Errorf("%s: %w: %s", name, err, out))
			}
		})
	}}
}

func medianMillis(act func()) float64 {
	ms := make([]float64, 11)
	for i := range ms {
		began := time.Now()
		act()
		ms[i] = time.Since(began).Seconds() * 1000
	}
	return quantile(ms, 0.5)
}
