// Package chat holds spaces, channels, threads and messages.
//
// Every new message, whoever posts it, goes through [Service.Post]: writer.go queues posts and commits
// them in groups, plan.go works out the messages of a group, and store.go writes them. Whatever else must commit
// with a post, in this package or another, is a [Part] of it: see group.go.
package chat

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// The reasons of a 409.
const (
	NameTaken     fault.Reason = "name_taken"
	SpaceNotEmpty fault.Reason = "space_not_empty"
	ThreadExists  fault.Reason = "thread_exists"
	MainThread    fault.Reason = "main_thread"
)

// The field codes of chat.
const (
	NotInChannel         fault.FieldCode = "not_in_channel"
	RequiredForForumPost fault.FieldCode = "required_for_forum_post"
)

// Limits bounds what can be posted.
type Limits struct {
	ContentBytes, TitleChars int
	Queue                    QueueLimits
}

// Service holds the use cases of chat.
type Service struct {
	// BeforeArchived ends what depends on a channel that is being archived.
	BeforeArchived []eventlog.Dependents[ids.ID]
	// BeforeThreadsDeleted removes what depends on threads that retention is deleting.
	BeforeThreadsDeleted []eventlog.Dependents[[]ids.ID]
	// BeforeHumanPost runs before a person's post is queued, and may add to its Parts.
	BeforeHumanPost []func(context.Context, *Post) error

	log      *eventlog.Log
	pepper   secret.Key
	limits   Limits
	writer   *writer
	channels *authz.Cache[ids.ID, *ChannelInfo]
	threads  *authz.Cache[ids.ID, ids.ID]
}

// New returns the service.
func New(log *eventlog.Log, pepper secret.Key, limits Limits, meter metric.Meter) (*Service, error) {
	w, err := newWriter(log, limits.Queue, meter)
	return &Service{
		log: log, pepper: pepper, limits: limits, writer: w,
		channels: authz.NewCache(func(ctx context.Context, channelID ids.ID) (*ChannelInfo, error) {
			return loadChannel(ctx, log.DB.Queries, channelID)
		}),
		threads: authz.NewCache(func(ctx context.Context, thread ids.ID) (ids.ID, error) {
			return postgres.Found(log.DB.GetThreadChannel(ctx, thread))
		}),
	}, err
}
