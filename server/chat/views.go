package chat

import (
	"context"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
)

// ChannelView is a channel with what it is to one actor.
type ChannelView struct {
	db.Channel
	Access authz.Access
	Unread bool
}

// ChannelFilter narrows a list of channels by those of its fields that are set.
type ChannelFilter struct {
	Space ids.ID
	Name  string
}

// Channels lists the channels that actor may read, oldest first.
func (s *Service) Channels(ctx context.Context, actor authz.Actor, filter ChannelFilter, after ids.ID, limit int32) ([]ChannelView, error) {
	permissions, err := s.log.Authz.Permissions(ctx, actor)
	if err != nil {
		return nil, err
	}
	channels, err := visible(permissions, after, limit, channelTarget, func(after ids.ID, limit int32) ([]db.Channel, error) {
		return s.log.DB.ListChannels(ctx, db.ListChannelsParams{After: after, SpaceID: filter.Space, Name: filter.Name, MaxRows: limit})
	})
	if err != nil {
		return nil, err
	}
	return s.views(ctx, actor, channels...)
}

// Channel returns one channel.
func (s *Service) Channel(ctx context.Context, actor authz.Actor, id ids.ID) (ChannelView, error) {
	channel, err := s.ChannelInfo(ctx, actor.Rights, id)
	if err != nil {
		return ChannelView{}, err
	}
	views, err := s.views(ctx, actor, channel.Channel)
	if err != nil {
		return ChannelView{}, err
	}
	return views[0], nil
}

func (s *Service) views(ctx context.Context, actor authz.Actor, channels ...db.Channel) ([]ChannelView, error) {
	permissions, err := s.log.Authz.Permissions(ctx, actor)
	if err != nil {
		return nil, err
	}
	channelIDs := make([]ids.ID, len(channels))
	for i, c := range channels {
		channelIDs[i] = c.ID
	}
	unread, err := s.log.DB.ListUnreadChannels(ctx, actor.ID, channelIDs)
	views := make([]ChannelView, len(channels))
	for i, c := range channels {
		views[i] = ChannelView{c, permissions.On(channelTarget(c)), slices.Contains(unread, c.ID)}
	}
	return views, err
}

func channelTarget(c db.Channel) authz.Target { return (&ChannelInfo{Channel: c}).Target() }

// MarkRead notes that actor has read what is in a channel now.
func (s *Service) MarkRead(ctx context.Context, actor authz.Actor, channelID ids.ID) error {
	_, newest, err := s.log.Bounds(ctx)
	if err != nil {
		return err
	}
	return s.log.DB.MarkChannelRead(ctx, actor.ID, channelID, newest)
}
