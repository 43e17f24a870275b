package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	bothyv1 "example.com/bothy/gen/bothy/v1"
)

// readers is the number of connections that read at once.
const readers = 8

// reads times the API's lists, the console's pages and the command line.
func (b *bench) reads() {
	oneGrant, manyGrants := func(n *node) string { return n.oneGrant }, func(n *node) string { return n.manyGrants }
	owner := func(n *node) string { return n.token }

	authorize := authorizing(2, oneGrant)
	authorizeMany := authorizing(manyOf, manyGrants)
	authorizeMany.over = authorize
	b.rates("Reads a second", authorize, authorizeMany,
		listingREST("List 50 messages, REST", func(n *node, at place) string {
			return fmt.Sprintf("/api/v1/threads/%s/messages?before_seq=%d", n.history.GetMainThreadId(), at.threadSeq)
		}),
		listingGRPC("List 50 messages, gRPC", func(ctx context.Context, n *node, at place) (int, error) {
			list, err := bothyv1.NewMessageServiceClient(n.conn).ListMessages(ctx,
				&bothyv1.ListMessagesRequest{ThreadId: n.history.GetMainThreadId(), BeforeSeq: &at.threadSeq})
			return len(list.GetItems()), err
		}),
		listingREST("List 50 events, REST", func(_ *node, at place) string { return fmt.Sprint("/api/v1/events?after=", at.seq) }),
		listingGRPC("List 50 events, gRPC", func(ctx context.Context, n *node, at place) (int, error) {
			list, err := bothyv1.NewEventServiceClient(n.conn).ListEvents(ctx, &bothyv1.ListEventsRequest{After: &at.seq})
			return len(list.GetItems()), err
		}),
	)
	b.costs("Console and command line, ms",
		opening("Channel page", func(n *node) string { return "/channels/" + n.history.GetId() }, oneGrant),
		opening(fmt.Sprintf("Channel page with %d channels in the sidebar", manyOf), func(n *node) string { return "/channels/" + n.history.GetId() }, owner),
		opening("Subscription page", func(n *node) string { return "/subscriptions/" + n.filledSubscription }, owner),
		opening("Audit page", func(*node) string { return "/audit" }, owner),
		running("bothy --version", "--version"),
		running("bothy post", "post", "alerts", "The backup is done."),
	)
}

// pageItems is the length of a list that is asked for no other.
const pageItems = 50

// place is a message of the fill with a page on either side of it.
type place struct{ threadSeq, seq int64 }

// places returns a source of places, so that a list on the full database seldom finds its rows in memory.
func (n *node) places() func() place {
	first := must(strconv.ParseInt(n.sql("SELECT min(seq) FROM events WHERE channel_id = $1 AND type = 'message.created'", n.history.GetId()), 10, 64))
	return func() place {
		index := pageItems + rand.Int64N(int64(n.filled()-2*pageItems))
		return place{1 + index, first + index}
	}
}

func wantPage(items int, err error) error {
	if err == nil && items != pageItems {
		return fmt.Errorf("a list had %d items", items)
	}
	return err
}

func (n *node) readRate(read func(*httpConn) error) float64 {
	workers := make([]func() error, readers)
	for i := range workers {
		conn := dialHTTP(n.http)
		defer conn.Close()
		workers[i] = func() error { return read(conn) }
	}
	return n.drive(workers)
}

func authorizing(grants int, token func(*node) string) *figure {
	return &figure{name: fmt.Sprintf("Get a channel with %d grants, REST", grants), sample: func(n *node) float64 {
		return n.readRate(func(c *httpConn) error { return c.get("/api/v1/channels/"+n.history.GetId(), bearer(token(n))...) })
	}}
}

func listingREST(name string, path func(*node, place) string) *figure {
	return &figure{name: name, sample: func(n *node) float64 {
		next := n.places()
		return n.readRate(func(c *httpConn) error {
			err := c.get(path(n, next()), bearer(n.oneGrant)...)
			return wantPage(bytes.Count(c.received.Bytes(), []byte(`"content_md"`)), err)
		})
	}}
}

func listingGRPC(name string, list func(context.Context, *node, place) (items int, err error)) *figure {
	return &figure{name: name, sample: func(n *node) float64 {
		next, ctx := n.places(), n.as(n.oneGrant)
		return n.drive(slices.Repeat([]func() error{func() error { return wantPage(list(ctx, n, next())) }}, readers))
	}}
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
