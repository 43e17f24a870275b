package rpc

import (
	"cmp"
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/api/intercept"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/memo"
	"example.com/bothy/server/store/eventlog"
)

// Events implements [bothyv1.EventServiceServer].
type Events struct {
	Log *eventlog.Log
	// batches spares the streams that keep up from each converting the same events.
	batches memo.Last[batchKey, *bothyv1.WatchEventsResponse]
}

// batchKey names a batch that holds every event from first up to seq. An event that has been read again, as
// it is after a deletion, is another pointer.
type batchKey struct {
	first *eventlog.Event
	seq   int64
}

// ListEvents implements [bothyv1.EventServiceServer].
func (s *Events) ListEvents(ctx context.Context, r *bothyv1.ListEventsRequest) (*bothyv1.ListEventsResponse, error) {
	after := r.GetAfter()
	var err error
	if r.After == nil {
		after, _, err = s.Log.Bounds(ctx)
	}
	if err = cmp.Or(err, decodeCursor(r, &after)); err != nil {
		return nil, err
	}
	list, err := s.Log.List(ctx, s.feed(ctx, r.GetChannelId()), after, limitOf(r))
	response := &bothyv1.ListEventsResponse{Items: convertAll(list.Events, eventOf), Seq: list.Seq}
	if err == nil && list.More {
		response.NextCursor, err = encodeCursor(r, list.Seq)
	}
	return response, err
}

// WatchEvents implements [bothyv1.EventServiceServer].
func (s *Events) WatchEvents(r *bothyv1.WatchEventsRequest, stream grpc.ServerStreamingServer[bothyv1.WatchEventsResponse]) (err error) {
	ctx, after := stream.Context(), r.GetAfter()
	if r.After == nil {
		if _, after, err = s.Log.Bounds(ctx); err != nil {
			return err
		}
	}
	return s.Log.Watch(ctx, s.feed(ctx, r.GetChannelId()), after, func(events []*eventlog.Event, seq int64) error {
		if err := stream.Send(s.batchOf(events, seq)); err != nil {
			return fault.Busy("The reader has gone.", nil)
		}
		return nil
	})
}

func (s *Events) batchOf(events []*eventlog.Event, seq int64) *bothyv1.WatchEventsResponse {
	convert := func() *bothyv1.WatchEventsResponse {
		return &bothyv1.WatchEventsResponse{Items: convertAll(events, eventOf), Seq: seq}
	}
	// Only a batch from which nothing was left out is the same for every reader, whatever their rights.
	if complete := len(events) > 0 && events[0].Seq+int64(len(events))-1 == seq; !complete {
		return convert()
	}
	return s.batches.Get(batchKey{events[0], seq}, convert)
}

func (s *Events) feed(ctx context.Context, channel string) eventlog.Feed {
	c := intercept.From(ctx)
	return eventlog.Feed{Actor: c.Actor, Channel: ids.Of(channel), Renew: c.Renew}
}

// Envelope returns an event as JSON, for a delivery.
func Envelope(e *eventlog.Event) ([]byte, error) { return call.JSON.Marshal(eventOf(e)) }

func eventOf(e *eventlog.Event) *bothyv1.Event {
	payload := &bothyv1.EventPayload{Message: messageOf(e.Message)}
	if e.Thread != nil {
		payload.Thread = threadOf(*e.Thread)
	}
	if e.Channel != nil {
		payload.Channel = channelOf(db.Channel(*e.Channel))
	}
	if e.Run != nil {
		payload.Run = runOf(db.Run(*e.Run))
	}
	return &bothyv1.Event{
		Id: e.ID.String(), Seq: e.Seq, Type: string(e.Type), OccurredAt: timestamppb.New(e.OccurredAt),
		Actor: &bothyv1.EventActor{Id: e.ActorID.String(), Kind: string(e.ActorKind)},
		Scope: &bothyv1.EventScope{
			SpaceId: optional(e.SpaceID.String()), ChannelId: optional(e.ChannelID.String()), ThreadId: optional(e.ThreadID.String()),
		},
		Payload: payload,
	}
}
