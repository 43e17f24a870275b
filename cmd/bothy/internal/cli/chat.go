package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	v1 "example.com/bothy/gen/bothy/v1"
)

func (a *app) spaceCommands() *cobra.Command {
	return a.group("space", "Spaces, which hold channels",
		op{name: "list", short: "List spaces", method: v1.SpaceService_ListSpaces_FullMethodName, columns: "id name operator_id created_at"},
		op{name: "get", short: "Show a space", method: v1.SpaceService_GetSpace_FullMethodName, args: []arg{spaceArg}},
		op{name: "create", short: "Create a space", method: v1.SpaceService_CreateSpace_FullMethodName, args: []arg{nameArg}},
		op{name: "rename", short: "Rename a space", method: v1.SpaceService_UpdateSpace_FullMethodName, args: []arg{spaceArg, nameArg}},
		op{
			name: "operator", short: "Name the agent that messages here can trigger, or none",
			method: v1.SpaceService_SetSpaceOperator_FullMethodName, args: []arg{spaceArg, optional(agentArg)},
		},
		op{
			name: "delete", short: "Delete a space that has no channels",
			method: v1.SpaceService_DeleteSpace_FullMethodName, args: []arg{spaceArg}, done: "Deleted.",
		},
	)
}

func (a *app) channelCommands() *cobra.Command {
	topic := flag{name: "topic", field: "topic", help: "what the channel is for, as `TEXT`"}
	return a.group("channel", "Text channels and forums",
		op{
			name: "list", short: "List channels", args: []arg{optional(spaceArg)}, columns: "id space_id name kind view.unread archived_at topic",
			method: v1.ChannelService_ListSpaceChannels_FullMethodName, methodWithoutArgs: v1.ChannelService_ListChannels_FullMethodName,
		},
		op{name: "get", short: "Show a channel", method: v1.ChannelService_GetChannel_FullMethodName, args: []arg{channelArg}},
		op{
			name: "create", short: "Create a channel", method: v1.ChannelService_CreateChannel_FullMethodName, args: []arg{spaceArg, nameArg},
			flags:   []flag{{name: "forum", field: "kind", constant: "forum", help: "make it a forum, in which each post is a thread"}, topic},
			example: "  bothy channel create General deploys\n  bothy channel create General incidents --forum",
		},
		op{
			name: "update", short: "Change a channel", method: v1.ChannelService_UpdateChannel_FullMethodName, args: []arg{channelArg},
			flags: []flag{
				{name: "name", field: "name", help: "the new `NAME`"}, topic,
				{name: "read-only", field: "read_only", help: "let only managers write (undo with --read-only=false)"},
				{name: "retention", field: "retention", help: "delete messages after this `DURATION`, such as 30d; 0 keeps them"},
			},
		},
		op{
			name: "free-response", short: "Set whether messages trigger the operator without a mention",
			method: v1.ChannelService_SetChannelBehavior_FullMethodName, args: []arg{channelArg, {name: "on|off", field: "free_response"}},
		},
		op{name: "mark-read", short: "Mark a channel as read", method: v1.ChannelService_MarkChannelRead_FullMethodName, args: []arg{channelArg}},
		op{
			name: "archive", short: "Archive a channel for good and revoke its webhooks", method: v1.ChannelService_ArchiveChannel_FullMethodName,
			args: []arg{channelArg}, confirm: "Nobody can ever write in this channel again.", done: "Archived.",
		},
	)
}

func (a *app) threadCommands() *cobra.Command {
	return a.group("thread", "Threads, named CHANNEL/TITLE",
		op{
			name: "list", short: "List the threads of a channel, newest first", method: v1.ThreadService_ListThreads_FullMethodName,
			args: []arg{channelArg}, columns: "id title created_by active_at",
		},
		op{name: "get", short: "Show a thread", method: v1.ThreadService_GetThread_FullMethodName, args: []arg{threadArg}},
		op{
			name: "create", short: "Start a thread from a message", long: "To start one with a new message, use bothy post --title.",
			method: v1.ThreadService_CreateThread_FullMethodName, args: []arg{{name: "MESSAGE", field: "parent_message_id"}, titleArg},
			before: with(func(ctx context.Context, r *v1.CreateThreadRequest) error {
				parent, err := v1.NewMessageServiceClient(a.api).GetMessage(ctx, &v1.GetMessageRequest{MessageId: r.GetParentMessageId()})
				r.ChannelId = parent.GetChannelId()
				return err
			}),
		},
		op{name: "rename", short: "Change the title of a thread", method: v1.ThreadService_UpdateThread_FullMethodName, args: []arg{threadArg, titleArg}},
		op{
			name: "move", short: "Move a thread to another channel",
			method: v1.ThreadService_MoveThread_FullMethodName, args: []arg{threadArg, {name: "CHANNEL", field: "target_channel_id"}},
		},
	)
}

func (a *app) messageCommands() *cobra.Command {
	return a.group("message", "Messages, by id",
		op{
			name: "list", short: "List the messages of a channel or thread, newest first", method: v1.MessageService_ListMessages_FullMethodName,
			args: []arg{threadArg}, columns: "id created_at author.handle content_md",
			flags: []flag{{name: "before", field: "before_seq", help: "only those before this `SEQ` in the thread"}},
		},
		op{name: "get", short: "Show a message", method: v1.MessageService_GetMessage_FullMethodName, args: []arg{messageArg}},
		op{
			name: "edit", short: "Replace the text of your message, from the arguments or standard input",
			method: v1.MessageService_UpdateMessage_FullMethodName, args: []arg{messageArg, {name: "TEXT", field: "content_md", optional: true, variadic: true}},
			before: with(func(ctx context.Context, r *v1.UpdateMessageRequest) (err error) {
				var words []string
				if r.GetContentMd() != "" {
					words = append(words, r.GetContentMd())
				}
				r.ContentMd, err = a.messageText(ctx, words)
				return err
			}),
		},
		op{name: "delete", short: "Delete a message", method: v1.MessageService_DeleteMessage_FullMethodName, args: []arg{messageArg}, done: "Deleted."},
	)
}

func (a *app) eventCommands() *cobra.Command {
	const columns = "seq occurred_at type scope.channel_id payload.message.content_md"
	filters := []flag{{name: "after", field: "after", help: "begin after this `SEQ`"}, {name: "channel", field: "channel_id", help: "only the events of this `CHANNEL`"}}
	return a.group("event", "The event log",
		op{
			name: "list", short: "List the events that are kept, oldest first",
			method: v1.EventService_ListEvents_FullMethodName, flags: filters, columns: columns,
		},
		op{
			name: "watch", short: "Print each event as it happens", method: v1.EventService_WatchEvents_FullMethodName, flags: filters,
			run: with(func(ctx context.Context, r *v1.WatchEventsRequest) error {
				return a.api.Follow(ctx, r, remote.Follower{Event: func(e *v1.Event) error { return a.out.Row(e, columns) }})
			}),
		},
	)
}
