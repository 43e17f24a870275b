package chat

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// ChannelInfo is a channel with all that a post into it depends on. It is cached and must not be changed.
type ChannelInfo struct {
	db.Channel
	// Operator is the agent of the channel's space, if it has one.
	Operator ids.ID
}

func loadChannel(ctx context.Context, q *db.Queries, channelID ids.ID) (*ChannelInfo, error) {
	row, err := postgres.Found(q.GetChannel(ctx, channelID))
	return &ChannelInfo{row.Channel, row.OperatorID}, err
}

// Target returns the channel as rights see it.
func (c *ChannelInfo) Target() authz.Target {
	return authz.Target{SpaceID: c.SpaceID, ChannelID: c.ID, Archived: c.ArchivedAt != nil, ReadOnly: c.ReadOnly}
}

// Event returns an event in a thread of the channel, still without a payload.
func (c *ChannelInfo) Event(t eventtype.Type, actor, thread ids.ID) eventlog.Event {
	return eventlog.Event{Type: t, ActorID: actor, SpaceID: c.SpaceID, ChannelID: c.ID, ThreadID: thread}
}

// ChannelInfo returns a channel.
func (s *Service) ChannelInfo(ctx context.Context, rights authz.Version, channelID ids.ID) (*ChannelInfo, error) {
	return s.channels.Get(ctx, rights, channelID)
}

// ChannelOfThread returns the channel that a thread is in.
func (s *Service) ChannelOfThread(ctx context.Context, rights authz.Version, thread ids.ID) (*ChannelInfo, error) {
	channelID, err := s.threads.Get(ctx, rights, thread)
	if err != nil {
		return nil, err
	}
	return s.ChannelInfo(ctx, rights, channelID)
}

// Contains reports whether thread exists and lies in channel.
func (s *Service) Contains(ctx context.Context, rights authz.Version, channelID, thread ids.ID) (bool, error) {
	if thread.IsZero() {
		return false, nil
	}
	actual, err := s.threads.Get(ctx, rights, thread)
	if fault.Is(err, fault.NotFound) {
		return false, nil
	}
	return actual == channelID, err
}

// LocateSpace is the [authz.Locator] of spaces.
func (s *Service) LocateSpace(ctx context.Context, _ authz.Version, id ids.ID) (authz.Target, error) {
	_, err := s.Space(ctx, id)
	return authz.Target{SpaceID: id}, err
}

// LocateChannel is the [authz.Locator] of channels.
func (s *Service) LocateChannel(ctx context.Context, rights authz.Version, id ids.ID) (authz.Target, error) {
	return targetOf(s.ChannelInfo(ctx, rights, id))
}

// LocateAny is the [authz.Locator] of what can be granted: a channel, a space, or without an id the instance.
func (s *Service) LocateAny(ctx context.Context, rights authz.Version, id ids.ID) (authz.Target, error) {
	if id.IsZero() {
		return authz.Target{}, nil
	}
	target, err := s.LocateChannel(ctx, rights, id)
	if fault.Is(err, fault.NotFound) {
		return s.LocateSpace(ctx, rights, id)
	}
	return target, err
}

// LocateThread is the [authz.Locator] of threads.
func (s *Service) LocateThread(ctx context.Context, rights authz.Version, id ids.ID) (authz.Target, error) {
	return targetOf(s.ChannelOfThread(ctx, rights, id))
}

// LocateMessage is the [authz.Locator] of messages.
func (s *Service) LocateMessage(ctx context.Context, rights authz.Version, id ids.ID) (authz.Target, error) {
	thread, err := postgres.Found(s.log.DB.GetMessageThread(ctx, id))
	if err != nil {
		return authz.Target{}, err
	}
	return s.LocateThread(ctx, rights, thread)
}

func targetOf(c *ChannelInfo, err error) (authz.Target, error) {
	if err != nil {
		return authz.Target{}, err
	}
	return c.Target(), nil
}
