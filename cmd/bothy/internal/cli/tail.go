package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/names"
	"example.com/bothy/cmd/bothy/internal/cli/remote"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/eventlog"
	"example.com/bothy/server/incoming/format/markdown"
)

// recentThreads is how many of a channel's newest threads are searched for its latest messages.
const recentThreads = 200

// tail prints the messages of some channels, or of all.
type tail struct {
	*app
	channels []string
	history  int
	// titles holds the title of each thread that has been met. That of a main thread is empty.
	titles map[string]string
	// shown holds the version of each message of the history, so that no edit shows twice.
	shown map[string]int32
}

func (a *app) tailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail [CHANNEL...]",
		Short: "Show the latest messages, then each new one",
		Long: `Show the latest messages, then each new one, edit and deletion, threads included.

Without a channel it shows all that you may read. It outlasts a lost connection
or a restart of the server, and then goes on where it was. With --json, each line
is a message.`,
		Example:           "  bothy tail alerts\n  bothy tail -n 0 --json | jq -r .content_md",
		ValidArgsFunction: a.completeNames(names.Channel),
	}
	history := cmd.Flags().UintP("lines", "n", 10, "begin with the last `N` messages")
	once := cmd.Flags().Bool("no-follow", false, "end after those")
	cmd.Flags().BoolP("follow", "f", true, "")
	cmd.Flags().Lookup("follow").Hidden = true // It is there for fingers that know tail -f.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		channels, err := a.resolveChannels(ctx, args)
		if err != nil {
			return err
		}
		t := &tail{app: a, channels: channels, history: int(*history), titles: map[string]string{}, shown: map[string]int32{}}
		if *once {
			return t.printHistory(ctx, nil)
		}
		return a.api.Follow(ctx, watching(channels), remote.Follower{
			Started: func(seq int64) error {
				if err := t.printHistory(ctx, &seq); err != nil {
					return err
				}
				a.tell("Waiting for messages. Ctrl-C ends.")
				return nil
			},
			Event: func(e *v1.Event) error { return t.printEvent(ctx, e) },
		})
	}
	return cmd
}

// resolveChannels also makes sure that each channel is there, as a stream would only stay silent.
func (a *app) resolveChannels(ctx context.Context, typed []string) (channels []string, _ error) {
	for _, name := range typed {
		id, err := a.names.Resolve(ctx, names.Channel, name)
		if err == nil && names.IsID(name) {
			_, err = v1.NewChannelServiceClient(a.api).GetChannel(ctx, &v1.GetChannelRequest{ChannelId: id})
		}
		if err != nil {
			return nil, err
		}
		channels = append(channels, id)
	}
	return channels, nil
}

// watching lets the server filter where it can, which is for a single channel.
func watching(channels []string) *v1.WatchEventsRequest {
	if len(channels) == 1 {
		return &v1.WatchEventsRequest{ChannelId: &channels[0]}
	}
	return &v1.WatchEventsRequest{}
}

// among reports whether a list that is empty for "any" holds item.
func among(list []string, item string) bool { return len(list) == 0 || slices.Contains(list, item) }

// printHistory leaves the messages that were posted after a seq to the stream that starts there.
func (t *tail) printHistory(ctx context.Context, until *int64) error {
	if t.history == 0 {
		return nil
	}
	messages, err := t.latest(ctx)
	if err != nil {
		return err
	}
	if until != nil {
		since := &v1.ListEventsRequest{After: until, ChannelId: watching(t.channels).ChannelId}
		events, err := remote.List[*v1.Event](ctx, t.api, v1.EventService_ListEvents_FullMethodName, since, 0)
		if err != nil {
			return err
		}
		for _, e := range events {
			if eventlog.Type(e.GetType()) == eventlog.MessageCreated {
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
		active := thread.GetActiveAt().AsTime().Add(time.Second) // It is only exact to the second.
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
		if !among(t.channels, c.GetId()) {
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

func (t *tail) printEvent(ctx context.Context, e *v1.Event) error {
	if thread := e.GetPayload().GetThread(); thread != nil {
		t.remember(thread)
	}
	m := e.GetPayload().GetMessage()
	switch {
	case !strings.HasPrefix(e.GetType(), "message."), !among(t.channels, e.GetScope().GetChannelId()):
		return nil
	case eventlog.Type(e.GetType()) == eventlog.MessageUpdated && m.GetVersion() <= t.shown[m.GetId()]:
		return nil
	}
	return t.print(ctx, m)
}

// remember keeps the titles of a tail that runs for months from filling the memory.
func (t *tail) remember(thread *v1.Thread) {
	if len(t.titles) > 10_000 {
		clear(t.titles)
	}
	t.titles[thread.GetId()] = thread.GetTitle()
}

func (t *tail) print(ctx context.Context, m *v1.Message) error {
	if t.out.JSON {
		return t.out.Line(m)
	}
	at, note := m.GetCreatedAt(), ""
	switch {
	case m.DeletedAt != nil:
		at, note = m.GetDeletedAt(), "(deleted)"
	case m.EditedAt != nil:
		at, note = m.GetEditedAt(), "(edited)"
	}
	author := cmp.Or(m.GetAuthor().GetDisplayName(), m.GetAuthor().GetHandle())
	head := markdown.OneLine(markdown.Join("  ", t.out.Time(at.AsTime()), t.place(ctx, m), author, note))
	_, err := fmt.Fprint(t.out.Out, t.out.Message(head, m.GetContentMd()))
	return err
}

// place says where a message is, as far as that is not plain from the command. A look-up that fails
// leaves an id, so that it cannot hold a message back.
func (t *tail) place(ctx context.Context, m *v1.Message) string {
	id := m.GetThreadId()
	title, known := t.titles[id]
	if !known {
		title = id
		if thread, err := v1.NewThreadServiceClient(t.api).GetThread(ctx, &v1.GetThreadRequest{ThreadId: id}); err == nil {
			t.remember(thread)
			title = thread.GetTitle()
		}
	}
	if title != "" {
		title = "[" + title + "]"
	}
	if len(t.channels) == 1 {
		return title
	}
	if t.names.Name(ctx, "channel_id", m.GetChannelId()) == "" { // It is newer than the list.
		t.names = &names.Directory{API: t.api}
	}
	return markdown.Join(" ", cmp.Or(t.names.Name(ctx, "channel_id", m.GetChannelId()), m.GetChannelId()), title)
}
