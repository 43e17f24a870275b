package chat

import (
	"cmp"
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

var errSpaceNotEmpty error = fault.Conflicting(SpaceNotEmpty, "The space has channels, which are kept for good. Archive them instead.")

// CreateSpace creates a space.
func (s *Service) CreateSpace(ctx context.Context, actor authz.Actor, name string) (db.Space, error) {
	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (db.Space, error) { return AddSpace(ctx, tx, name) })
}

// AddSpace creates a space as part of a larger change.
func AddSpace(ctx context.Context, tx *eventlog.Tx, name string) (db.Space, error) {
	space, err := tx.InsertSpace(ctx, ids.New(), name, tx.Now)
	if err != nil {
		return space, err
	}
	return space, tx.Audit(ctx, "space.create", space.ID)
}

// Space returns one space.
func (s *Service) Space(ctx context.Context, id ids.ID) (db.Space, error) {
	return postgres.Found(s.log.DB.GetSpace(ctx, id))
}

// Spaces lists the spaces that actor sees, oldest first.
func (s *Service) Spaces(ctx context.Context, actor authz.Actor, after ids.ID, limit int32) ([]db.Space, error) {
	permissions, err := s.log.Authz.Permissions(ctx, actor)
	if err != nil {
		return nil, err
	}
	return visible(permissions, after, limit,
		func(space db.Space) authz.Target { return authz.Target{SpaceID: space.ID} },
		func(after ids.ID, limit int32) ([]db.Space, error) { return s.log.DB.ListSpaces(ctx, after, limit) })
}

// visible reads on through a list in the order of its targets' ids until it has limit visible rows.
func visible[Row any](h *authz.Permissions, after ids.ID, limit int32, target func(Row) authz.Target, list func(ids.ID, int32) ([]Row, error)) ([]Row, error) {
	return authz.Collect(limit, func(size int32) (seen []Row, _ int, _ error) {
		rows, err := list(after, size)
		for _, row := range rows {
			if after = target(row).ID(); h.Sees(target(row)) {
				seen = append(seen, row)
			}
		}
		return seen, len(rows), err
	})
}

// RenameSpace renames a space.
func (s *Service) RenameSpace(ctx context.Context, actor authz.Actor, id ids.ID, name string) (db.Space, error) {
	return s.changeSpace(ctx, actor, "space.update", id, func(space *db.Space) { space.Name = name })
}

// SetOperator names the agent of a space, or none.
func (s *Service) SetOperator(ctx context.Context, actor authz.Actor, id, agent ids.ID) (db.Space, error) {
	if !agent.IsZero() {
		p, err := s.log.DB.GetPrincipal(ctx, agent)
		if err != nil && !postgres.IsNoRows(err) {
			return db.Space{}, err
		}
		if p.Kind != db.PrincipalKindAgent || p.DisabledAt != nil {
			return db.Space{}, fault.At("/agent_id", fault.Invalid, "There is no such agent. GET /api/v1/agents lists them.")
		}
	}
	return s.changeSpace(ctx, actor, "space.set_operator", id, func(space *db.Space) { space.OperatorID = agent })
}

func (s *Service) changeSpace(ctx context.Context, actor authz.Actor, action audit.Action, id ids.ID, change func(*db.Space)) (db.Space, error) {
	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (db.Space, error) {
		old, err := postgres.Found(tx.GetSpace(ctx, id))
		if err != nil {
			return old, err
		}
		space := old
		change(&space)
		if space != old {
			if err := tx.UpdateSpace(ctx, id, space.Name, space.OperatorID); err != nil {
				return old, err
			}
		}
		return space, tx.Audit(ctx, action, id, audit.With("operator_id", space.OperatorID), audit.Changed(space != old))
	})
}

// DeleteSpace deletes a space that has never had a channel.
func (s *Service) DeleteSpace(ctx context.Context, actor authz.Actor, id ids.ID) error {
	return s.log.InBatches(ctx, actor, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		if used, err := tx.HasChannels(ctx, id); used || err != nil {
			return false, cmp.Or(err, errSpaceNotEmpty)
		}
		if more, err := eventlog.Cleanup(ctx, tx, id, limit, deleteGrants); more || err != nil {
			return more, err
		}
		if err := tx.DeleteSpace(ctx, id); err != nil {
			return false, err
		}
		return false, tx.Audit(ctx, "space.delete", id)
	})
}

func deleteGrants(ctx context.Context, tx *eventlog.Tx, space ids.ID, limit int32) (int64, error) {
	return tx.DeleteGrantsOnSpace(ctx, space, limit)
}
