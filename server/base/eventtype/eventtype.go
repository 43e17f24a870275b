// Package eventtype is the one list of the types of event. The names are stored in the log and sent to
// receivers, so they never change.
package eventtype

// Type says what happened.
type Type string

// Every type of event.
const (
	MessageCreated  Type = "message.created"
	MessageUpdated  Type = "message.updated"
	MessageDeleted  Type = "message.deleted"
	ThreadCreated   Type = "thread.created"
	ThreadUpdated   Type = "thread.updated"
	ThreadMoved     Type = "thread.moved"
	ThreadDeleted   Type = "thread.deleted"
	ChannelCreated  Type = "channel.created"
	ChannelUpdated  Type = "channel.updated"
	ChannelArchived Type = "channel.archived"
	AgentInvocation Type = "agent.invocation"
	RunStateChanged Type = "run.state_changed"
	// WebhookTest is sent to a receiver on request, and is never in the log.
	WebhookTest Type = "webhook.test"
)

// Subscribable lists the types that an app can subscribe to.
var Subscribable = []Type{
	MessageCreated, MessageUpdated, MessageDeleted,
	ThreadCreated, ThreadMoved,
	ChannelCreated, ChannelUpdated, ChannelArchived,
}
