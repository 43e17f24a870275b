// Package grants gives and takes back access. Package authz works out what the grants allow.
package grants

import (
	"cmp"
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// Service holds the use cases of grants. The chain has checked that the actor manages the target.
type Service struct {
	Log *eventlog.Log
}

// Grant is a grant with its subject.
type Grant = db.GetGrantRow

// Create gives subject access to target, in place of the grant that it had there.
func (s *Service) Create(ctx context.Context, actor authz.Actor, subject ids.ID, target authz.Target, access authz.Access) (Grant, error) {
	permissions, err := s.Log.Authz.Permissions(ctx, actor)
	if err != nil {
		return Grant{}, err
	}
	grant, err := eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (Grant, error) {
		p, err := identity.Active(ctx, tx, subject)
		if fault.Is(err, fault.NotFound) {
			err = fault.At("/subject_id", fault.Invalid, "There is no such principal. GET /api/v1/principals lists them.")
		}
		if err != nil {
			return Grant{}, err
		}
		held := permissions.On(target).Level
		if err := mayHandle(actor, held, p.Kind, access.Level); err != nil {
			return Grant{}, err
		}
		if p.Kind != db.PrincipalKindUser && (access.Manage || access.Level > authz.Write) {
			return Grant{}, fault.Forbid(authz.SubjectKindNotAllowed, "Apps and agents can hold at most write, and never manage.")
		}

		old, err := tx.GetGrantOn(ctx, subject, target.SpaceID, target.ChannelID)
		switch {
		case err != nil && !postgres.IsNoRows(err):
			return Grant{}, err
		case actor.InMaintenance && (access.Level > authz.LevelOf(old.Level) || access.Manage && !old.Manage):
			return Grant{}, authz.ErrMaintenance
		case postgres.IsNoRows(err):
		case old.Level == access.Level.Name() && old.Manage == access.Manage:
			return Grant{Grant: old, Principal: p}, record(ctx, tx, "grant.create", old, false)
		default:
			if err := mayHandle(actor, held, p.Kind, authz.LevelOf(old.Level)); err != nil {
				return Grant{}, err
			}
			if _, err := tx.RevokeGrant(ctx, tx.Now, old.ID); err != nil {
				return Grant{}, err
			}
		}
		g, err := Add(ctx, tx, subject, target, access)
		return Grant{Grant: g, Principal: p}, err
	})
	return grant, s.Log.Authz.Audited(ctx, actor, "grant.create", target, err)
}

// Add gives access to a subject that has no grant on target, as part of a larger change.
func Add(ctx context.Context, tx *eventlog.Tx, subject ids.ID, target authz.Target, access authz.Access) (db.Grant, error) {
	g, err := tx.InsertGrant(ctx, db.InsertGrantParams{
		ID: ids.New(), SubjectID: subject, SpaceID: target.SpaceID, ChannelID: target.ChannelID,
		Level: access.Level.Name(), Manage: access.Manage, CreatedBy: tx.Actor.ID, CreatedAt: tx.Now,
	})
	if err != nil {
		return g, err
	}
	return g, record(ctx, tx, "grant.create", g, true)
}

// Delete takes a grant back.
func (s *Service) Delete(ctx context.Context, actor authz.Actor, id ids.ID) error {
	permissions, err := s.Log.Authz.Permissions(ctx, actor)
	if err != nil {
		return err
	}
	var target authz.Target
	err = s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		row, err := postgres.Found(tx.GetGrant(ctx, id))
		if err != nil {
			return err
		}
		g := row.Grant
		target = targetOf(g)
		if err := mayHandle(actor, permissions.On(target).Level, row.Principal.Kind, authz.LevelOf(g.Level)); err != nil {
			return err
		}
		revoked, err := tx.RevokeGrant(ctx, tx.Now, id)
		if err != nil {
			return err
		}
		return record(ctx, tx, "grant.delete", g, revoked > 0)
	})
	return s.Log.Authz.Audited(ctx, actor, "grant.delete", target, err)
}

// RevokeAll is the [eventlog.Dependents] that takes back the grants of an app or an agent which is being removed.
func RevokeAll(ctx context.Context, tx *eventlog.Tx, subject ids.ID, limit int32) (int64, error) {
	return tx.RevokeGrantsOf(ctx, tx.Now, subject, limit)
}

// mayHandle says why a manager who holds one level may not give or take another.
func mayHandle(actor authz.Actor, held authz.Level, subject db.PrincipalKind, level authz.Level) error {
	switch {
	case subject != db.PrincipalKindUser && !actor.Owner:
		return fault.Forbid(authz.OwnerOnly, "Only an owner may change the grants of apps and agents.")
	case level > held:
		return fault.Forbid(authz.LevelInsufficient, "You cannot give or take a higher level than you hold here.")
	}
	return nil
}

func record(ctx context.Context, tx *eventlog.Tx, action audit.Action, g db.Grant, changed bool) error {
	return tx.Audit(ctx, action, cmp.Or(g.ChannelID, g.SpaceID), audit.With("grant_id", g.ID), audit.With("subject_id", g.SubjectID),
		audit.With("level", g.Level), audit.With("manage", g.Manage), audit.Changed(changed))
}

// Get returns a grant that has not been taken back.
func (s *Service) Get(ctx context.Context, id ids.ID) (Grant, error) {
	row, err := postgres.Found(s.Log.DB.GetGrant(ctx, id))
	if row.Grant.RevokedAt != nil {
		return Grant{}, fault.ErrNotFound
	}
	return row, err
}

// List returns the grants on target, above it and below it, oldest first. A subject narrows them.
func (s *Service) List(ctx context.Context, target authz.Target, subject, after ids.ID, limit int32) ([]Grant, error) {
	rows, err := s.Log.DB.ListGrants(ctx, db.ListGrantsParams{
		After: after, SubjectID: subject, SpaceID: target.SpaceID, ChannelID: target.ChannelID, MaxRows: limit,
	})
	list := make([]Grant, len(rows))
	for i, row := range rows {
		list[i] = Grant(row)
	}
	return list, err
}

// Locate is the [authz.Locator] of grants.
func (s *Service) Locate(ctx context.Context, _ authz.Version, id ids.ID) (authz.Target, error) {
	row, err := postgres.Found(s.Log.DB.GetGrant(ctx, id))
	return targetOf(row.Grant), err
}

func targetOf(g db.Grant) authz.Target {
	return authz.Target{SpaceID: g.SpaceID, ChannelID: g.ChannelID}
}
