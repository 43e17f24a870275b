package identity

import (
	"context"
	"maps"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// Principals lists those who are not disabled and whom actor may know of, or only the one with handle.
func (s *Service) Principals(ctx context.Context, actor authz.Actor, handle string, after ids.ID, limit int32) ([]db.Principal, error) {
	if handle != "" {
		return find(ctx, s.Log, actor, []string{handle})
	}
	return authz.Collect(limit, func(size int32) ([]db.Principal, int, error) {
		rows, err := s.Log.DB.ListPrincipals(ctx, after, size)
		if err != nil || len(rows) == 0 {
			return nil, 0, err
		}
		after = rows[len(rows)-1].ID
		shown, err := visible(ctx, s.Log, actor, rows)
		return shown, len(rows), err
	})
}

// Find returns the principals with the given handles, in that order, of those that [Service.Principals] lists.
func Find(ctx context.Context, log *eventlog.Log, actor authz.Actor, handles []string) (found []ids.ID, err error) {
	principals, err := find(ctx, log, actor, handles)
	for _, p := range principals {
		found = append(found, p.ID)
	}
	return found, err
}

func find(ctx context.Context, log *eventlog.Log, actor authz.Actor, handles []string) ([]db.Principal, error) {
	rows, err := log.DB.FindPrincipals(ctx, handles)
	if err != nil {
		return nil, err
	}
	return visible(ctx, log, actor, rows)
}

// visible leaves out the apps that hold no grant on anything that actor can read. A webhook's app bears its name,
// and that can say what a private channel is about.
func visible(ctx context.Context, log *eventlog.Log, actor authz.Actor, principals []db.Principal) ([]db.Principal, error) {
	hidden := map[ids.ID]bool{}
	for _, p := range principals {
		if p.Kind == db.PrincipalKindApp && !actor.Owner && p.ID != actor.ID && p.ID != authz.System.ID {
			hidden[p.ID] = true
		}
	}
	if len(hidden) == 0 {
		return principals, nil
	}
	permissions, err := log.Authz.Permissions(ctx, actor)
	if err != nil {
		return nil, err
	}
	grants, err := log.DB.ListGrantTargets(ctx, slices.Collect(maps.Keys(hidden)))
	if err != nil {
		return nil, err
	}
	for _, g := range grants {
		if permissions.ReadsAnyOf(authz.Target{SpaceID: g.SpaceID, ChannelID: g.ChannelID}) {
			delete(hidden, g.SubjectID)
		}
	}
	return slices.DeleteFunc(principals, func(p db.Principal) bool { return hidden[p.ID] }), nil
}
