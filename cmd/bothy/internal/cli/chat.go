package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	v1 "example.com/bothy/gen/bothy/v1"
)

func (a *app) spaceCommands() *cobra.Command {
	return a.group("space", "Spaces, which hold channels",
		op{use: "list", short: "List spaces", method: v1.SpaceService_ListSpaces_FullMethodName, columns: "id name operator_id created_at"},
		op{use: "get SPACE", short: "Show a space", method: v1.SpaceService_GetSpace_FullMethodName, args: "space_id"},
		op{use: "create NAME", short: "Create a space", method: v1.SpaceService_CreateSpace_FullMethodName, args: "name"},
		op{use: "rename SPACE NAME", short: "Rename a space", method: v1.SpaceService_UpdateSpace_FullMethodName, args: "space_id name"},
		op{
			use: "operator SPACE [AGENT]", short: "Name the agent that messages here can trigger, or none",
			method: v1.SpaceService_SetSpaceOperator_FullMethodName, args: "space_id agent_id",
		},
		op{use: "delete SPACE", short: "Delete a space that has no channels", method: v1.SpaceService_DeleteSpace_FullMethodName, args: "space_id", done: "Deleted."},
	)
}

func (a *app) channelCommands() *cobra.Command {
	topic := flag{name: "topic", help: "what the channel is for, as `TEXT`"}
	return a.group("channel", "Text channels and forums",
		op{
			use: "list [SPACE]", short: "List channels", args: "space_id", columns: "id space_id name kind view.unread archived_at topic",
			method: v1.ChannelService_ListSpaceChannels_FullMethodName, bare: v1.ChannelService_ListChannels_FullMethodName,
		},
		op{use: "get CHANNEL", short: "Show a channel", method: v1.ChannelService_GetChannel_FullMethodName, args: "channel_id"},
		op{
			use: "create SPACE NAME", short: "Create a channel", method: v1.ChannelService_CreateChannel_FullMethodName, args: "space_id name",
			flags:   []flag{{name: "forum=kind", value: "forum", help: "make it a forum, in which each post is a thread"}, topic},
			example: "  bothy channel create General deploys\n  bothy channel create General incidents --forum",
		},
		op{
			use: "update CHANNEL", short: "Change a channel", method: v1.ChannelService_UpdateChannel_FullMethodName, args: "channel_id",
			flags: []flag{
				{name: "name", help: "the new `NAME`"}, topic,
				{name: "read-only", help: "let only managers write (undo with --read-only=false)"},
				{name: "retention", help: "delete messages after this `DURATION`, such as 30d; 0 keeps them"},
			},
		},
		op{
			use: "free-response CHANNEL on|off", short: "Set whether messages trigger the operator without a mention",
			method: v1.ChannelService_SetChannelBehavior_FullMethodName, args: "channel_id free_response",
		},
		op{use: "mark-read CHANNEL", short: "Mark a channel as read", method: v1.ChannelService_MarkChannelRead_FullMethodName, args: "channel_id"},
		op{
			use: "archive CHANNEL", short: "Archive a channel for good and revoke its webhooks", method: v1.ChannelService_ArchiveChannel_FullMethodName,
			args: "channel_id", final: "Nobody can ever write in this channel again.", done: "Archived.",
		},
	)
}

func (a *app) threadCommands() *cobra.Command {
	return a.group("thread", "Threads, named CHANNEL/TITLE",
		op{
			use: "list CHANNEL", short: "List the threads of a channel, newest first", method: v1.ThreadService_ListThreads_FullMethodName,
			args: "channel_id", columns: "id title created_by active_at",
		},
		op{use: "get THREAD", short: "Show a thread", method: v1.ThreadService_GetThread_FullMethodName, args: "thread_id"},
		op{
			use: "create MESSAGE TITLE", short: "Start a thread from a message", long: "To start one with a new message, use bothy post --title.",
			method: v1.ThreadService_CreateThread_FullMethodName, args: "parent_message_id title",
			before: with(func(ctx context.Context, r *v1.CreateThreadRequest) error {
				parent, err := v1.NewMessageServiceClient(a.api).GetMessage(ctx, &v1.GetMessageRequest{MessageId: r.GetParentMessageId()})
				r.ChannelId = parent.GetChannelId()
				return err
			}),
		},
		op{use: "rename THREAD TITLE", short: "Change the title of a thread", method: v1.ThreadService_UpdateThread_FullMethodName, args: "thread_id title"},
		op{use: "move THREAD CHANNEL", short: "Move a thread to another channel", method: v1.ThreadService_MoveThread_FullMethodName, args: "thread_id target_channel_id"},
	)
}

func (a *app) messageCommands() *cobra.Command {
	return a.group("message", "Messages, by id",
		op{
			use: "list THREAD", short: "List the messages of a channel or thread, newest first", method: v1.MessageService_ListMessages_FullMethodName,
			args: "thread_id", columns: "id created_at author.handle content_md",
			flags: []flag{{name: "before=before_seq", help: "only those before this `SEQ` in the thread"}},
		},
		op{use: "get MESSAGE", short: "Show a message", method: v1.MessageService_GetMessage_FullMethodName, args: "message_id"},
		op{
			use: "edit MESSAGE [TEXT...]", short: "Replace the text of your message, from the arguments or standard input",
			method: v1.MessageService_UpdateMessage_FullMethodName, args: "message_id content_md",
			before: with(func(ctx context.Context, r *v1.UpdateMessageRequest) (err error) {
				var words []string
				if r.GetContentMd() != "" {
					words = append(words, r.GetContentMd())
				}
				r.ContentMd, err = a.messageText(ctx, words)
				return err
			}),
		},
		op{use: "delete MESSAGE", short: "Delete a message", method: v1.MessageService_DeleteMessage_FullMethodName, args: "message_id", done: "Deleted."},
	)
}

func (a *app) eventCommands() *cobra.Command {
	const columns = "seq occurred_at type scope.channel_id payload.message.content_md"
	filters := []flag{{name: "after", help: "begin after this `SEQ`"}, {name: "channel=channel_id", help: "only the events of this `CHANNEL`"}}
	return a.group("event", "The event log",
		op{use: "list", short: "List the events that are kept, oldest first", method: v1.EventService_ListEvents_FullMethodName, flags: filters, columns: columns},
		op{
			use: "watch", short: "Print each event as it happens", method: v1.EventService_WatchEvents_FullMethodName, flags: filters,
			instead: with(func(ctx context.Context, r *v1.WatchEventsRequest) error {
				return a.api.Follow(ctx, r, remote.Follower{Event: func(e *v1.Event) error { return a.out.Row(e, columns) }})
			}),
		},
	)
}
