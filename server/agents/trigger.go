package agents

import (
	"context"
	"slices"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/chat"
)

// Trigger makes a person's post queue a run, if it is meant for the operator and its author may trigger.
func (s *Service) Trigger(ctx context.Context, post *chat.Post) error {
	channel := post.Channel
	if channel.Operator.IsZero() || !channel.FreeResponse && !slices.Contains(post.Mentions, channel.Operator) {
		return nil
	}
	permissions, err := s.Log.Authz.Permissions(ctx, post.Author)
	if err == nil && permissions.On(channel.Target()).Level >= authz.Trigger {
		post.Parts = append(post.Parts, invocation{})
	}
	return err
}

// invocation is the [chat.Part] that queues a run for the operator of the post's channel.
type invocation struct{}

func (invocation) Key() chat.Key { return chat.Key{} }

func (invocation) Join(g *chat.Group, post *chat.Post) chat.Planner {
	all := chat.ParticipantOf[newRuns](g)
	return func(next func() (chat.Posted, error)) (chat.Posted, error) {
		posted, err := next()
		if err != nil {
			return posted, err
		}
		m := posted.Message
		run := db.Run{
			ID: ids.New(), AgentID: post.Channel.Operator, MessageID: m.ID, ThreadID: m.ThreadID,
			State: db.RunStateQueued, CreatedAt: g.Now, UpdatedAt: g.Now,
		}
		*all, m.TriggerState = append(*all, run), &run.State

		invoked := runEvent(eventtype.AgentInvocation, post.Channel, m.AuthorID, run)
		invoked.Audience, invoked.Message = run.AgentID, m
		g.Emit(runEvent(eventtype.RunStateChanged, post.Channel, m.AuthorID, run), invoked)
		return posted, nil
	}
}

// newRuns is the [chat.Participant] of [invocation].
type newRuns []db.Run

func (*newRuns) Load(context.Context, *db.Queries) error { return nil }

func (all *newRuns) Store(ctx context.Context, q *db.Queries, now time.Time) error {
	c := db.InsertRunsParams{Now: now}
	for _, run := range *all {
		c.Ids, c.AgentIds = append(c.Ids, run.ID), append(c.AgentIds, run.AgentID)
		c.MessageIds, c.ThreadIds = append(c.MessageIds, run.MessageID), append(c.ThreadIds, run.ThreadID)
	}
	return q.InsertRuns(ctx, c)
}
