// Package chat holds spaces, channels, threads and messages.
//
// Every new message, whoever posts it, goes through [Service.Post]: writer.go queues posts and commits
// them in groups, plan.go works out what a group writes, and store.go writes it.
package chat

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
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
	// OnArchived runs in the transaction that archives a channel.
	OnArchived []func(context.Context, *eventlog.Tx, db.Channel) error
	// BeforeHumanPost runs before a person's post is queued, and may add to its Then.
	BeforeHumanPost []func(context.Context, *Post) error

	log     *eventlog.Log
	limits  Limits
	writer  *writer
	places  *authz.Cache[ids.ID, *Place]
	threads *authz.Cache[ids.ID, ids.ID]
}

// New returns the service.
func New(log *eventlog.Log, limits Limits, meter metric.Meter) (*Service, error) {
	w, err := newWriter(log, limits.Queue, meter)
	return &Service{
		log: log, limits: limits, writer: w,
		places: authz.NewCache(func(ctx context.Context, channel ids.ID) (*Place, error) {
			return loadPlace(ctx, log.DB.Queries, channel)
		}),
		threads: authz.NewCache(func(ctx context.Context, thread ids.ID) (ids.ID, error) {
			return postgres.Found(log.DB.GetThreadChannel(ctx, thread))
		}),
	}, err
}
