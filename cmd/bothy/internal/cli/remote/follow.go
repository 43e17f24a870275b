package remote

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
)

// Follower holds the callbacks of [Client.Follow].
type Follower struct {
	// Started is called once, if it is set, with the seq after which the events begin.
	Started func(seq int64) error
	// Event is called for each event, in order.
	Event func(*v1.Event) error
}

type eventStream = grpc.ServerStreamingClient[v1.WatchEventsResponse]

// Follow reads the event stream until ctx ends, and then returns nil. Once started, it reconnects after any
// outage and resumes from the last seq that it delivered, so no event is missed or repeated.
func (c *Client) Follow(ctx context.Context, from *v1.WatchEventsRequest, f Follower) error {
	if err := c.connect(); err != nil {
		return err
	}
	request := proto.CloneOf(from)
	stream, err := c.watch(ctx, request)
	if err == nil && f.Started != nil {
		err = f.Started(request.GetAfter())
	}
	for err == nil {
		if err = drain(stream, request, f.Event); err == nil {
			stream, err = c.resume(ctx, request)
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil //nolint:nilerr // An interrupt is the usual way to end.
	case fault.Is(err, fault.ResyncRequired):
		return fault.New(fault.ResyncRequired, fmt.Sprintf("The server does not have the events after seq %d. "+
			"They are older than sync.event_retention, or its database was replaced.", request.GetAfter()))
	}
	return err
}

// watch opens the stream and stores its starting seq in the request.
func (c *Client) watch(ctx context.Context, request *v1.WatchEventsRequest) (stream eventStream, err error) {
	err = c.authorized(ctx, func(ctx context.Context) (err error) {
		if stream, err = v1.NewEventServiceClient(c).WatchEvents(ctx, request); err != nil {
			return c.translateError(ctx, err)
		}
		first, err := stream.Recv()
		if err == nil {
			request.After = new(first.GetSeq())
		}
		return c.translateError(ctx, err)
	})
	return stream, err
}

// drain reads until the stream ends. It ignores why: a permanent error will also fail the reconnect.
func drain(stream eventStream, request *v1.WatchEventsRequest, handle func(*v1.Event) error) error {
	for batch, ended := stream.Recv(); ended == nil; batch, ended = stream.Recv() {
		for _, event := range batch.GetItems() {
			if err := handle(event); err != nil {
				return err
			}
		}
		request.After = new(batch.GetSeq())
	}
	return nil
}

func (c *Client) resume(ctx context.Context, request *v1.WatchEventsRequest) (stream eventStream, err error) {
	time.Sleep(minBackoff) // A stream that ends as soon as it opens must not make a busy loop.
	attempts := 0
	err = Retry{For: Forever, If: Transient, Warn: c.Warn}.Do(ctx, func() (err error) {
		attempts++
		if request.ChannelId != nil { // The stream of a channel that is no longer readable would stay silent forever.
			if _, err := v1.NewChannelServiceClient(c).GetChannel(ctx, &v1.GetChannelRequest{ChannelId: request.GetChannelId()}); err != nil {
				return err
			}
		}
		stream, err = c.watch(ctx, request)
		return err
	})
	if err == nil && attempts > 1 {
		c.Warn("Connected again.")
	}
	return stream, err
}
