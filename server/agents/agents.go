package agents

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/grants"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// CreateAgent creates an agent.
func (s *Service) CreateAgent(ctx context.Context, actor authz.Actor, handle, displayName string) (db.Principal, error) {
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (db.Principal, error) {
		agent, err := identity.AddPrincipal(ctx, tx, db.Principal{Kind: db.PrincipalKindAgent, Handle: handle, DisplayName: displayName})
		if err != nil {
			return agent, err
		}
		return agent, tx.Audit(ctx, "agent.create", agent.ID, audit.With("handle", handle))
	})
}

// Agent returns one agent.
func (s *Service) Agent(ctx context.Context, id ids.ID) (db.Principal, error) {
	return getAgent(ctx, s.Log.DB.Queries, id)
}

func getAgent(ctx context.Context, q *db.Queries, id ids.ID) (db.Principal, error) {
	p, err := postgres.Found(q.GetPrincipal(ctx, id))
	if err == nil && p.Kind != db.PrincipalKindAgent {
		return db.Principal{}, fault.ErrNotFound
	}
	return p, err
}

// Agents lists the agents that are not retired, oldest first.
func (s *Service) Agents(ctx context.Context, after ids.ID, limit int32) ([]db.Principal, error) {
	return s.Log.DB.ListAgents(ctx, after, limit)
}

// RenameAgent changes the display name of an agent.
func (s *Service) RenameAgent(ctx context.Context, actor authz.Actor, id ids.ID, displayName string) (db.Principal, error) {
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (db.Principal, error) {
		agent, err := getAgent(ctx, tx.Queries, id)
		if err != nil {
			return agent, err
		}
		changed := agent.DisplayName != displayName
		agent.DisplayName = displayName
		if err := identity.SavePrincipal(ctx, tx, agent); err != nil {
			return agent, err
		}
		return agent, tx.Audit(ctx, "agent.update", id, audit.Changed(changed))
	})
}

// RetireAgent takes an agent's tokens, grants and spaces away for good, and then fails the runs that it has not ended.
func (s *Service) RetireAgent(ctx context.Context, actor authz.Actor, id ids.ID) error {
	err := s.Log.InBatches(ctx, actor, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		agent, err := getAgent(ctx, tx.Queries, id)
		if err != nil {
			return false, err
		}
		if more, err := eventlog.Cleanup(ctx, tx, id, limit, identity.RevokeTokens, grants.RevokeAll, dismissOperator); more || err != nil {
			return more, err
		}
		if err := identity.Retire(ctx, tx, agent); err != nil {
			return false, err
		}
		return false, tx.Audit(ctx, "agent.delete", id, audit.Changed(agent.DisabledAt == nil))
	})
	if err != nil {
		return err
	}
	// The agent is retired, so the call has succeeded even if its runs outlast the time that it has.
	actor.Rights = authz.AnyVersion
	if err := s.failOpenRuns(ctx, actor, id); err != nil {
		s.Log.Logger.InfoContext(ctx, "a worker will fail the remaining runs of a retired agent", "error", err)
	}
	return nil
}

func dismissOperator(ctx context.Context, tx *eventlog.Tx, agent ids.ID, limit int32) (int64, error) {
	return tx.DismissOperator(ctx, agent, limit)
}
