package eventlog

import (
	"context"
	"time"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
)

const (
	// listPages bounds how much of the log one list call scans for a reader who may see little of it.
	listPages = 20
	// keepAliveEvery is how often a quiet stream reports how far it has scanned.
	keepAliveEvery = 15 * time.Second
)

// Feed is the log as one actor may read it.
type Feed struct {
	Actor authz.Actor
	// Renew authenticates the actor again, when the rights have changed or its credential has run out.
	Renew func(context.Context) (authz.Actor, error)
	// Channel narrows the feed, if it is set.
	Channel ids.ID
}

// List returns up to limit events that follow after. The page may be short and still have More.
func (l *Log) List(ctx context.Context, feed Feed, after int64, limit int32) (Page, error) {
	list := Page{Seq: after, More: true}
	for size, pages := limit, 0; pages < listPages && list.More; size, pages = pageEvents, pages+1 {
		if len(list.Events) >= int(limit) || TextBytes(list.Events...) >= pageTextBytes {
			break
		}
		page, err := l.read(ctx, list.Seq, size)
		if err != nil {
			return Page{}, err
		}
		visible, err := l.visible(ctx, &feed, page)
		if err != nil {
			return Page{}, err
		}
		list.Events, list.Seq, list.More = append(list.Events, visible...), page.Seq, page.More
	}
	if len(list.Events) > int(limit) {
		list.Events = list.Events[:limit]
		list.Seq, list.More = list.Events[limit-1].Seq, true
	}
	return list, nil
}

// Watch calls send with the events that follow after, and with how far it has scanned, until ctx ends
// or the actor loses its credential. The first call comes at once and has no events.
func (l *Log) Watch(ctx context.Context, feed Feed, after int64, send func([]*Event, int64) error) error {
	if _, err := l.head(ctx, after); err != nil { // The tail would serve a cursor from a gap that it spans.
		return err
	}
	var sentAt time.Time
	for {
		page, changed, err := l.Follow(ctx, after)
		if err != nil {
			return err
		}
		events, err := l.visible(ctx, &feed, page)
		if err != nil {
			return err
		}
		if sentAt.IsZero() {
			if err := send(nil, after); err != nil {
				return err
			}
			sentAt = time.Now()
		}
		after = page.Seq
		if len(events) > 0 || time.Since(sentAt) >= keepAliveEvery {
			if err := send(events, after); err != nil {
				return err
			}
			sentAt = time.Now()
		}
		if !page.More {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// visible returns the events of page that the feed shows, on rights no older than the page.
func (l *Log) visible(ctx context.Context, feed *Feed, page Page) ([]*Event, error) {
	expiry := feed.Actor.ExpiresAt
	if page.Rights > feed.Actor.Rights || !expiry.IsZero() && !l.Now().Before(expiry) {
		var err error
		if feed.Actor, err = feed.Renew(ctx); err != nil {
			return nil, err
		}
	}
	if len(page.Events) == 0 {
		return nil, nil
	}
	permissions, err := l.Authz.Permissions(ctx, feed.Actor)
	if err != nil {
		return nil, err
	}
	var events []*Event
	for _, e := range page.Events {
		if (feed.Channel.IsZero() || feed.Channel == e.ChannelID) && e.VisibleTo(feed.Actor.ID, permissions) {
			events = append(events, e)
		}
	}
	return events, nil
}
