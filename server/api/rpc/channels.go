package rpc

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/chat"
)

// Channels implements [bothyv1.ChannelServiceServer].
type Channels struct {
	Chat *chat.Service
}

// CreateChannel implements [bothyv1.ChannelServiceServer].
func (s Channels) CreateChannel(ctx context.Context, r *bothyv1.CreateChannelRequest) (*bothyv1.Channel, error) {
	return answer(channelOf)(s.Chat.CreateChannel(ctx, actorOf(ctx), chat.NewChannel{
		Space: ids.Of(r.GetSpaceId()), Name: strings.TrimSpace(r.GetName()), Topic: r.GetTopic(), Kind: cmp.Or(db.ChannelKind(r.GetKind()), db.ChannelKindText),
	}))
}

// GetChannel implements [bothyv1.ChannelServiceServer].
func (s Channels) GetChannel(ctx context.Context, r *bothyv1.GetChannelRequest) (*bothyv1.Channel, error) {
	return answer(channelViewOf)(s.Chat.Channel(ctx, actorOf(ctx), ids.Of(r.GetChannelId())))
}

// ListChannels implements [bothyv1.ChannelServiceServer].
func (s Channels) ListChannels(ctx context.Context, r *bothyv1.ListChannelsRequest) (*bothyv1.ListChannelsResponse, error) {
	return s.list(ctx, r, chat.ChannelFilter{Name: r.GetName()})
}

// ListSpaceChannels implements [bothyv1.ChannelServiceServer].
func (s Channels) ListSpaceChannels(ctx context.Context, r *bothyv1.ListSpaceChannelsRequest) (*bothyv1.ListChannelsResponse, error) {
	return s.list(ctx, r, chat.ChannelFilter{Space: ids.Of(r.GetSpaceId())})
}

func (s Channels) list(ctx context.Context, r listRequest, filter chat.ChannelFilter) (*bothyv1.ListChannelsResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]chat.ChannelView, error) {
			return s.Chat.Channels(ctx, actorOf(ctx), filter, after, limit)
		},
		func(row chat.ChannelView) ids.ID { return row.ID }, channelViewOf)
	return &bothyv1.ListChannelsResponse{Items: items, NextCursor: next}, err
}

// UpdateChannel implements [bothyv1.ChannelServiceServer].
func (s Channels) UpdateChannel(ctx context.Context, r *bothyv1.UpdateChannelRequest) (*bothyv1.Channel, error) {
	return answer(channelOf)(s.Chat.UpdateChannel(ctx, actorOf(ctx), ids.Of(r.GetChannelId()), chat.ChannelChange{
		Name: optional(strings.TrimSpace(r.GetName())), Topic: r.Topic, ReadOnly: r.ReadOnly, Retention: givenDuration(r.GetRetention()),
	}))
}

// SetChannelBehavior implements [bothyv1.ChannelServiceServer].
func (s Channels) SetChannelBehavior(ctx context.Context, r *bothyv1.SetChannelBehaviorRequest) (*bothyv1.Channel, error) {
	return answer(channelOf)(s.Chat.SetFreeResponse(ctx, actorOf(ctx), ids.Of(r.GetChannelId()), r.GetFreeResponse()))
}

// ArchiveChannel implements [bothyv1.ChannelServiceServer].
func (s Channels) ArchiveChannel(ctx context.Context, r *bothyv1.ArchiveChannelRequest) (*emptypb.Empty, error) {
	return done(s.Chat.ArchiveChannel(ctx, actorOf(ctx), ids.Of(r.GetChannelId())))
}

// MarkChannelRead implements [bothyv1.ChannelServiceServer].
func (s Channels) MarkChannelRead(ctx context.Context, r *bothyv1.MarkChannelReadRequest) (*emptypb.Empty, error) {
	return done(s.Chat.MarkRead(ctx, actorOf(ctx), ids.Of(r.GetChannelId())))
}

func channelOf(c db.Channel) *bothyv1.Channel {
	return &bothyv1.Channel{
		Id: c.ID.String(), SpaceId: c.SpaceID.String(), Name: c.Name, Kind: string(c.Kind), Topic: c.Topic,
		ReadOnly: c.ReadOnly, FreeResponse: c.FreeResponse, MainThreadId: optional(c.MainThreadID.String()),
		Retention: optionalDuration(c.Retention), CreatedAt: timestamppb.New(c.CreatedAt), ArchivedAt: optionalTime(c.ArchivedAt),
	}
}

func channelViewOf(v chat.ChannelView) *bothyv1.Channel {
	c := channelOf(v.Channel)
	c.View = &bothyv1.ChannelView{Level: string(v.Access.Level.Name()), Manage: v.Access.Manage, Unread: v.Unread}
	return c
}
