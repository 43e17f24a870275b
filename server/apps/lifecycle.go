package apps

import (
	"context"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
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
		changed := !sameSet(c.Scopes, app.Consent.Scopes) || !sameSet(c.Events, app.Consent.Events)
		app.Consent = c
		if err := save(ctx, tx, app); err != nil {
			return app, err
		}
		return app, tx.Audit(ctx, "app.set_scopes", id, audit.With("scopes", c.Scopes), audit.With("events", c.Events), audit.Changed(changed))
	})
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
	return s.enter(ctx, actor, "app.resume", id, db.AppStateActive, s.OnResumed)
}

// Uninstall removes an app for good, with its tokens and grants.
func (s *Service) Uninstall(ctx context.Context, actor authz.Actor, id ids.ID) error {
	return s.enter(ctx, actor, "app.uninstall", id, db.AppStateUninstalled, append([]Subscriber{retire}, s.OnUninstalled...))
}

func retire(ctx context.Context, tx *eventlog.Tx, app App) error {
	return identity.Retire(ctx, tx, app.Principal)
}

func (s *Service) enter(ctx context.Context, actor authz.Actor, action audit.Action, id ids.ID, state db.AppState, subscribers []Subscriber) error {
	return s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		app, err := Load(ctx, tx.Queries, id)
		switch {
		case err != nil:
			return err
		case app.State == state:
			return tx.Audit(ctx, action, id, audit.Changed(false))
		case app.State == db.AppStateUninstalled:
			return ErrUninstalled
		}
		app.State = state
		if err := save(ctx, tx, app); err != nil {
			return err
		}
		if err := tx.Audit(ctx, action, id); err != nil {
			return err
		}
		return notify(ctx, tx, app, subscribers)
	})
}

func save(ctx context.Context, tx *eventlog.Tx, app App) error {
	return tx.UpdateApp(ctx, db.UpdateAppParams{
		ID: app.ID, State: app.State,
		GrantedScopes: words.As[string](app.Consent.Scopes), EventSubscriptions: words.As[string](app.Consent.Events),
	})
}
