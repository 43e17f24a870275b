// Package agents holds agents, and the runs that people start by writing to them. Bothy calls no model:
// an agent reads its invocations from the event log and answers with messages.
package agents

import (
	"context"
	"fmt"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// RunEnded is the reason of a 409 for a run that cannot change any more.
const RunEnded fault.Reason = "run_ended"

// Service holds the use cases of agents and runs.
type Service struct {
	Log  *eventlog.Log
	Chat *chat.Service
}

// Trigger makes a person's post queue a run, if it is meant for the operator and its author may trigger.
func (s *Service) Trigger(ctx context.Context, post *chat.Post) error {
	place := post.Place
	if place.Operator.IsZero() || !place.FreeResponse && !slices.Contains(post.Mentions, place.Operator) {
		return nil
	}
	permissions, err := s.Log.Authz.Permissions(ctx, post.Author)
	if err != nil || permissions.On(place.Target()).Level < authz.Trigger {
		return err
	}
	post.Then = append(post.Then, func(ctx context.Context, tx *eventlog.Tx, posted *chat.Posted) error {
		m := posted.Message
		run, err := tx.InsertRun(ctx, db.InsertRunParams{ID: ids.New(), AgentID: place.Operator, MessageID: m.ID, ThreadID: m.ThreadID, Now: tx.Now})
		if err != nil {
			return err
		}
		m.TriggerState = &run.State
		invocation := runEvent(eventtype.AgentInvocation, place, run)
		invocation.Audience, invocation.Message = run.AgentID, m
		return tx.Emit(ctx, runEvent(eventtype.RunStateChanged, place, run), invocation)
	})
	return nil
}

func runEvent(t eventtype.Type, place *chat.Place, run db.Run) eventlog.Event {
	e := place.Event(t, ids.None, run.ThreadID)
	e.Run = eventlog.RunOf(run)
	return e
}

// Run returns one run.
func (s *Service) Run(ctx context.Context, id ids.ID) (db.Run, error) {
	return postgres.Found(s.Log.DB.GetRun(ctx, id))
}

// Runs lists runs, newest first: all of them for an owner, and otherwise the actor's own in the channels
// that it may read. An empty state matches all.
func (s *Service) Runs(ctx context.Context, actor authz.Actor, state db.RunState, before ids.ID, limit int32) ([]db.Run, error) {
	filter := db.ListRunsParams{Before: before, AgentID: actor.ID, State: string(state), MaxRows: limit}
	if actor.Owner {
		filter.AgentID = ids.None
	}
	permissions, err := s.Log.Authz.Permissions(ctx, actor)
	if err != nil {
		return nil, err
	}
	var visible []db.Run
	for {
		rows, err := s.Log.DB.ListRuns(ctx, filter)
		if err != nil {
			return nil, err
		}
		for _, run := range rows {
			target, err := s.Chat.LocateThread(ctx, actor.Rights, run.ThreadID)
			if err != nil {
				return nil, err
			}
			if filter.Before = run.ID; permissions.Sees(target) {
				visible = append(visible, run)
			}
		}
		if len(rows) < int(limit) || len(visible) >= int(limit) {
			return visible[:min(len(visible), int(limit))], nil
		}
	}
}

// Advance moves a run of the calling agent to a later state.
func (s *Service) Advance(ctx context.Context, actor authz.Actor, id ids.ID, state db.RunState) (db.Run, error) {
	run, err := s.Run(ctx, id)
	if err != nil {
		return run, err
	}
	if run.AgentID != actor.ID && !actor.Owner {
		return run, fault.Forbid(authz.SubjectKindNotAllowed, "Only its agent or an owner may start or end a run.")
	}
	place, err := s.Chat.PlaceOf(ctx, actor.Rights, run.ThreadID)
	if err != nil {
		return run, err
	}
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (db.Run, error) {
		run, err := tx.GetRun(ctx, id)
		if err != nil || run.State == state {
			return run, err
		}
		if run.State == db.RunStateCompleted || run.State == db.RunStateFailed {
			return run, fault.Conflicting(RunEnded, fmt.Sprintf("The run has ended as %s.", run.State))
		}
		if run, err = tx.SetRunState(ctx, id, state, tx.Now); err != nil {
			return run, err
		}
		return run, tx.Emit(ctx, runEvent(eventtype.RunStateChanged, place, run))
	})
}

// failOpenRuns ends the runs of an agent that will never answer them.
func failOpenRuns(ctx context.Context, tx *eventlog.Tx, agent ids.ID) error {
	open, err := tx.ListOpenRuns(ctx, agent)
	if err != nil {
		return err
	}
	if err := tx.FailOpenRuns(ctx, tx.Now, agent); err != nil {
		return err
	}
	events := make([]eventlog.Event, len(open))
	for i, row := range open {
		row.Run.State, row.Run.UpdatedAt = db.RunStateFailed, tx.Now
		events[i] = eventlog.Event{Type: eventtype.RunStateChanged, SpaceID: row.SpaceID, ChannelID: row.ChannelID, ThreadID: row.Run.ThreadID}
		events[i].Run = eventlog.RunOf(row.Run)
	}
	return tx.Emit(ctx, events...)
}

// Locate is the [authz.Locator] of runs.
func (s *Service) Locate(ctx context.Context, rights authz.Version, id ids.ID) (authz.Target, error) {
	run, err := s.Run(ctx, id)
	if err != nil {
		return authz.Target{}, err
	}
	return s.Chat.LocateThread(ctx, rights, run.ThreadID)
}
