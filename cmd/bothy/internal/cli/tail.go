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
	history := cmd.Flags().Uint32P("lines", "n", 10, "begin with the last `N` messages")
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

func (t *tail) printEvent(ctx context.Context, e *v1.Event) error {
	if thread := e.GetPayload().GetThread(); thread != nil {
		t.remember(thread)
	}
	m := e.GetPayload().GetMessage()
	switch {
	case !strings.HasPrefix(e.GetType(), "message."), !among(t.channels, e.GetScope().GetChannelId()):
		return nil
	case eventtype.Type(e.GetType()) == eventtype.MessageUpdated && m.GetVersion() <= t.shown[m.GetId()]:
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
