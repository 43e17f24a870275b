// Package agents holds agents, and the runs that people start by writing to them. Bothy calls no model:
// an agent reads its invocations from the event log and answers with messages.
package agents

import (
	"context"
	"fmt"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/words"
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

func runEvent(t eventtype.Type, channel *chat.ChannelInfo, actor ids.ID, run db.Run) eventlog.Event {
	e := channel.Event(t, actor, run.ThreadID)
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
	states := []string{string(state)}
	if state == "" {
		states = words.As[string]([]db.RunState{db.RunStateQueued, db.RunStateRunning, db.RunStateCompleted, db.RunStateFailed})
	}
	if actor.Owner {
		return s.Log.DB.ListRuns(ctx, states, before, limit)
	}
	permissions, err := s.Log.Authz.Permissions(ctx, actor)
	if err != nil {
		return nil, err
	}
	return authz.Collect(limit, func(size int32) (visible []db.Run, _ int, _ error) {
		rows, err := s.Log.DB.ListRunsOfAgent(ctx, db.ListRunsOfAgentParams{AgentID: actor.ID, States: states, Before: before, MaxRows: size})
		for _, row := range rows {
			if before = row.Run.ID; permissions.Sees(authz.Target{SpaceID: row.SpaceID, ChannelID: row.ChannelID}) {
				visible = append(visible, row.Run)
			}
		}
		return visible, len(rows), err
	})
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
	channel, err := s.Chat.ChannelOfThread(ctx, actor.Rights, run.ThreadID)
	if err != nil {
		return run, err
	}
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (db.Run, error) {
		run, err := postgres.Found(tx.GetRun(ctx, id))
		if err != nil || run.State == state {
			return run, err
		}
		if run.State == db.RunStateCompleted || run.State == db.RunStateFailed {
			return run, fault.Conflicting(RunEnded, fmt.Sprintf("The run has ended as %s.", run.State))
		}
		if run, err = tx.SetRunState(ctx, id, state, tx.Now); err != nil {
			return run, err
		}
		return run, tx.Emit(ctx, runEvent(eventtype.RunStateChanged, channel, actor.ID, run))
	})
}

// FailAbandonedRuns ends the open runs of agents that have been retired. Retiring one does that itself; this
// finishes what was cut short.
func (s *Service) FailAbandonedRuns(ctx context.Context) error {
	retired, err := s.Log.DB.ListRetiredAgentsWithOpenRuns(ctx)
	for i := 0; i < len(retired) && err == nil; i++ {
		err = s.failOpenRuns(ctx, authz.System, retired[i])
	}
	return err
}

func (s *Service) failOpenRuns(ctx context.Context, actor authz.Actor, agent ids.ID) error {
	return s.Log.InBatches(ctx, actor, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		failed, err := tx.FailOpenRuns(ctx, tx.Now, agent, limit)
		if err != nil {
			return false, err
		}
		events := make([]eventlog.Event, len(failed))
		for i, row := range failed {
			events[i] = eventlog.Event{Type: eventtype.RunStateChanged, SpaceID: row.SpaceID, ChannelID: row.ChannelID, ThreadID: row.ThreadID}
			events[i].Run = &eventlog.Run{
				ID: row.ID, AgentID: agent, MessageID: row.MessageID, ThreadID: row.ThreadID,
				State: db.RunStateFailed, CreatedAt: row.CreatedAt, UpdatedAt: tx.Now,
			}
		}
		return len(failed) == int(limit), tx.Emit(ctx, events...)
	})
}

// DeleteRunsOfThreads is the [eventlog.Dependents] that removes runs along with their threads.
func DeleteRunsOfThreads(ctx context.Context, tx *eventlog.Tx, threads []ids.ID, limit int32) (int64, error) {
	return tx.DeleteRunsOfThreads(ctx, threads, limit)
}

// Locate is the [authz.Locator] of runs.
func (s *Service) Locate(ctx context.Context, rights authz.Version, id ids.ID) (authz.Target, error) {
	run, err := s.Run(ctx, id)
	if err != nil {
		return authz.Target{}, err
	}
	return s.Chat.LocateThread(ctx, rights, run.ThreadID)
}
