package eventlog

import (
	"context"
	"time"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/postgres"
)

const (
	// listPages bounds the reads of one list call, for a reader who may not see all that they find.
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
	for pages := 0; pages < listPages && list.More; pages++ {
		if len(list.Events) >= int(limit) || TextBytes(list.Events...) >= pageTextBytes {
			break
		}
		var page Page
		var err error
		if pages == 0 { // Most readers may see what comes next, and a plain read is the cheapest.
			page, err = l.read(ctx, list.Seq, limit)
		} else {
			page, err = l.readFor(ctx, &feed, list.Seq, limit)
		}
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
	if _, err := l.head(ctx, after); err != nil { // The tail does not check whether a restore has lost the cursor.
		return err
	}
	var sentAt time.Time
	for skipping := false; ; {
		page, changed, err := l.next(ctx, &feed, after, skipping)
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
		// A reader that is behind and is shown little stops sharing the node's reads until it has caught up.
		after, skipping = page.Seq, page.More && (skipping || len(events) < len(page.Events)/2)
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

func (l *Log) next(ctx context.Context, feed *Feed, after int64, skipping bool) (Page, <-chan struct{}, error) {
	if !skipping {
		return l.Follow(ctx, after)
	}
	ctx, cancel := context.WithTimeout(ctx, followTimeout)
	defer cancel()
	changed := l.Changed()
	page, err := l.readFor(ctx, feed, after, pageEvents)
	return page, changed, err
}

// readFor is [Log.read] that passes over the channels that the feed does not show without reading their events.
// The page must still go through [Log.visible].
func (l *Log) readFor(ctx context.Context, feed *Feed, after int64, limit int32) (Page, error) {
	if feed.Actor.Owner && feed.Channel.IsZero() {
		return l.read(ctx, after, limit)
	}
	head, err := l.head(ctx, after)
	if err != nil {
		return Page{}, err
	}
	if head.Seq-after <= pageEvents { // Reading them all is cheaper than looking into each of many channels.
		return l.read(ctx, after, pageEvents)
	}
	if err := l.renew(ctx, feed, head.Rights); err != nil {
		return Page{}, err
	}
	permissions, err := l.Authz.Permissions(ctx, feed.Actor)
	if err != nil {
		return Page{}, err
	}
	switch {
	case feed.Channel.IsZero() && permissions.ReadsEverything():
		return l.read(ctx, after, limit)
	case feed.Channel.IsZero():
		return l.readChannels(ctx, permissions.Granted(), after, head.Seq, limit)
	}
	// A hidden channel is not read, so its events do not show in how far a page gets.
	channel, err := l.DB.GetChannel(ctx, feed.Channel)
	if err != nil && !postgres.IsNoRows(err) {
		return Page{}, err
	}
	var targets []ids.ID
	if err == nil && permissions.Sees(authz.Target{SpaceID: channel.Channel.SpaceID, ChannelID: feed.Channel}) {
		targets = append(targets, feed.Channel)
	}
	return l.readChannels(ctx, targets, after, head.Seq, limit)
}

// renew authenticates the feed's actor again if its rights are older than the given ones, or it has expired.
func (l *Log) renew(ctx context.Context, feed *Feed, rights authz.Version) (err error) {
	if expiry := feed.Actor.ExpiresAt; rights > feed.Actor.Rights || !expiry.IsZero() && !l.Now().Before(expiry) {
		feed.Actor, err = feed.Renew(ctx)
	}
	return err
}

// visible returns the events of page that the feed shows, on rights no older than the page.
func (l *Log) visible(ctx context.Context, feed *Feed, page Page) ([]*Event, error) {
	if err := l.renew(ctx, feed, page.Rights); err != nil {
		return nil, err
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
