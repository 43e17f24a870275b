package apps

import (
	"context"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/grants"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/store/eventlog"
)

// SetConsent replaces the scopes of an app. An owner may take away any, also a required one. Without
// events in the consent, the app keeps those it has for as long as its scopes allow any.
func (s *Service) SetConsent(ctx context.Context, actor authz.Actor, id ids.ID, c Consent) (App, error) {
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (App, error) {
		app, err := Load(ctx, tx.Queries, id)
		if err != nil {
			return app, err
		}
		if app.State == db.AppStateUninstalled {
			return app, ErrUninstalled
		}
		if len(c.Events) == 0 && c.allowsEvents() {
			c.Events = app.Consent.Events
		}
		if err := app.Manifest.check(c); err != nil {
			return app, err
		}
		if actor.InMaintenance && (!isSubset(c.Scopes, app.Consent.Scopes) || !isSubset(c.Events, app.Consent.Events)) {
			return app, authz.ErrMaintenance
		}
		changed := !sameSet(c.Scopes, app.Consent.Scopes) || !sameSet(c.Events, app.Consent.Events)
		app.Consent = c
		if err := save(ctx, tx, app); err != nil {
			return app, err
		}
		return app, tx.Audit(ctx, "app.set_scopes", id, audit.With("scopes", c.Scopes), audit.With("events", c.Events), audit.Changed(changed))
	})
}

func isSubset[T comparable](part, all []T) bool {
	return !slices.ContainsFunc(part, func(item T) bool { return !slices.Contains(all, item) })
}

func sameSet[T ~string](a, b []T) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// Suspend stops everything that an app sends or receives, and keeps all it has.
func (s *Service) Suspend(ctx context.Context, actor authz.Actor, id ids.ID) error {
	return s.enter(ctx, actor, "app.suspend", id, db.AppStateSuspended, nil)
}

// Resume ends a suspension.
func (s *Service) Resume(ctx context.Context, actor authz.Actor, id ids.ID) error {
	return s.enter(ctx, actor, "app.resume", id, db.AppStateActive, s.BeforeResumed)
}

// Uninstall removes an app for good, with its tokens and grants.
func (s *Service) Uninstall(ctx context.Context, actor authz.Actor, id ids.ID) error {
	dependents := append([]eventlog.Dependents[ids.ID]{identity.RevokeTokens, grants.RevokeAll}, s.BeforeUninstalled...)
	return s.enter(ctx, actor, "app.uninstall", id, db.AppStateUninstalled, dependents)
}

func (s *Service) enter(ctx context.Context, actor authz.Actor, action audit.Action, id ids.ID, state db.AppState, dependents []eventlog.Dependents[ids.ID]) error {
	return s.Log.InBatches(ctx, actor, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		app, err := Load(ctx, tx.Queries, id)
		switch {
		case err != nil:
			return false, err
		case app.State == state:
			return false, tx.Audit(ctx, action, id, audit.Changed(false))
		case app.State == db.AppStateUninstalled:
			return false, ErrUninstalled
		}
		if more, err := eventlog.Cleanup(ctx, tx, id, limit, dependents...); more || err != nil {
			return more, err
		}
		if app.State = state; state == db.AppStateUninstalled {
			if err := identity.Retire(ctx, tx, app.Principal); err != nil {
				return false, err
			}
		}
		if err := save(ctx, tx, app); err != nil {
			return false, err
		}
		return false, tx.Audit(ctx, action, id)
	})
}

func save(ctx context.Context, tx *eventlog.Tx, app App) error {
	return tx.UpdateApp(ctx, db.UpdateAppParams{
		ID: app.ID, State: app.State,
		GrantedScopes: words.As[string](app.Consent.Scopes), EventSubscriptions: words.As[string](app.Consent.Events),
	})
}
