package cli

import (
	"context"
	"slices"
	"time"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/eventtype"
)

// recentThreads is how many of a channel's newest threads are searched for its latest messages.
const recentThreads = 200

// printHistory prints the latest messages. It skips those created after until, which the stream will deliver.
func (t *tail) printHistory(ctx context.Context, until *int64) error {
	if t.history == 0 {
		return nil
	}
	messages, err := t.latest(ctx)
	if err != nil {
		return err
	}
	if until != nil {
		since := &v1.ListEventsRequest{After: until, ChannelId: watchRequest(t.channels).ChannelId}
		events, err := remote.List[*v1.Event](ctx, t.api, v1.EventService_ListEvents_FullMethodName, since, 0)
		if err != nil {
			return err
		}
		for _, e := range events {
			if eventtype.Type(e.GetType()) == eventtype.MessageCreated {
				messages = slices.DeleteFunc(messages, func(m *v1.Message) bool { return m.GetId() == e.GetPayload().GetMessage().GetId() })
			}
		}
	}
	for _, m := range slices.Backward(messages) {
		t.shown[m.GetId()] = m.GetVersion()
		if err := t.print(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// latest returns the last messages, newest first.
func (t *tail) latest(ctx context.Context) (messages []*v1.Message, _ error) {
	threads, err := t.threads(ctx)
	if err != nil {
		return nil, err
	}
	for _, thread := range threads {
		t.titles[thread.GetId()] = thread.GetTitle()
		active := thread.GetActiveAt().AsTime().Add(time.Second) // active_at has a precision of one second.
		if thread.ActiveAt != nil && len(messages) == t.history && active.Before(messages[t.history-1].GetCreatedAt().AsTime()) {
			continue
		}
		more, err := remote.List[*v1.Message](ctx, t.api, v1.MessageService_ListMessages_FullMethodName, &v1.ListMessagesRequest{ThreadId: thread.GetId()}, t.history)
		if err != nil {
			return nil, err
		}
		messages = append(messages, more...)
		slices.SortStableFunc(messages, func(a, b *v1.Message) int { return b.GetCreatedAt().AsTime().Compare(a.GetCreatedAt().AsTime()) })
		messages = messages[:min(len(messages), t.history)]
	}
	return messages, nil
}

// threads returns the main threads, then the others with the most recently active first.
func (t *tail) threads(ctx context.Context) ([]*v1.Thread, error) {
	channels, err := remote.List[*v1.Channel](ctx, t.api, v1.ChannelService_ListChannels_FullMethodName, &v1.ListChannelsRequest{}, 0)
	var main, topics []*v1.Thread
	for _, c := range channels {
		if !matchesFilter(t.channels, c.GetId()) {
			continue
		}
		if c.MainThreadId != nil {
			main = append(main, &v1.Thread{Id: c.GetMainThreadId()})
		}
		more, err := remote.List[*v1.Thread](ctx, t.api, v1.ThreadService_ListThreads_FullMethodName, &v1.ListThreadsRequest{ChannelId: c.GetId()}, max(recentThreads, t.history))
		if err != nil {
			return nil, err
		}
		topics = append(topics, more...)
	}
	slices.SortFunc(topics, func(a, b *v1.Thread) int { return b.GetActiveAt().AsTime().Compare(a.GetActiveAt().AsTime()) })
	return append(main, topics...), err
}
