package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/names"
	"example.com/bothy/cmd/bothy/internal/cli/remote"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/markdown"
)

// tail prints the messages of some channels, or of all.
type tail struct {
	*app
	channels []string
	history  int
	// titles caches thread titles by id. A main thread has an empty title.
	titles map[string]string
	// shown holds the version of each message printed as history, so that the stream does not repeat an edit.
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
	history := cmd.Flags().Uint32P("lines", "n", 10, "begin with the last `N` messages")
	once := cmd.Flags().Bool("no-follow", false, "end after those")
	cmd.Flags().BoolP("follow", "f", true, "")
	cmd.Flags().Lookup("follow").Hidden = true // Accepted out of habit from tail -f.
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
		return a.api.Follow(ctx, watchRequest(channels), remote.Follower{
			Started: func(seq int64) error {
				if err := t.printHistory(ctx, &seq); err != nil {
					return err
				}
				a.info("Waiting for messages. Ctrl-C ends.")
				return nil
			},
			Event: func(e *v1.Event) error { return t.printEvent(ctx, e) },
		})
	}
	return cmd
}

// resolveChannels returns the ids of channels, and checks that they exist: a stream would just stay silent.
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

// watchRequest filters on the server if there is one channel. The API cannot filter by several.
func watchRequest(channels []string) *v1.WatchEventsRequest {
	if len(channels) == 1 {
		return &v1.WatchEventsRequest{ChannelId: &channels[0]}
	}
	return &v1.WatchEventsRequest{}
}

// matchesFilter reports whether list contains item. An empty list matches everything.
func matchesFilter(list []string, item string) bool {
	return len(list) == 0 || slices.Contains(list, item)
}

func (t *tail) printEvent(ctx context.Context, e *v1.Event) error {
	if thread := e.GetPayload().GetThread(); thread != nil {
		t.cacheTitle(thread)
	}
	m := e.GetPayload().GetMessage()
	switch {
	case !strings.HasPrefix(e.GetType(), "message."), !matchesFilter(t.channels, e.GetScope().GetChannelId()):
		return nil
	case eventtype.Type(e.GetType()) == eventtype.MessageUpdated && m.GetVersion() <= t.shown[m.GetId()]:
		return nil
	}
	return t.print(ctx, m)
}

// cacheTitle clears the cache when it is full, so that a tail can run for months.
func (t *tail) cacheTitle(thread *v1.Thread) {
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
	head := markdown.OneLine(markdown.Join("  ", t.out.Time(at.AsTime()), t.location(ctx, m), author, note))
	_, err := fmt.Fprint(t.out.Out, t.out.Message(head, m.GetContentMd()))
	return err
}

// location names the channel and thread of a message, omitting what the command line implies. If a lookup
// fails it shows the id, so that the message is still printed.
func (t *tail) location(ctx context.Context, m *v1.Message) string {
	id := m.GetThreadId()
	title, known := t.titles[id]
	if !known {
		title = id
		if thread, err := v1.NewThreadServiceClient(t.api).GetThread(ctx, &v1.GetThreadRequest{ThreadId: id}); err == nil {
			t.cacheTitle(thread)
			title = thread.GetTitle()
		}
	}
	if title != "" {
		title = "[" + title + "]"
	}
	if len(t.channels) == 1 {
		return title
	}
	if t.names.Name(ctx, "channel_id", m.GetChannelId()) == "" { // The channel is newer than the cached list.
		t.names = &names.Directory{API: t.api}
	}
	return markdown.Join(" ", cmp.Or(t.names.Name(ctx, "channel_id", m.GetChannelId()), m.GetChannelId()), title)
}
