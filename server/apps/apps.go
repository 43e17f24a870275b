// Package apps installs outside systems as principals, and holds what an owner has allowed each to do.
package apps

import (
	"context"
	"encoding/json"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// NotInstalled is the reason of a 409 for an app that has been uninstalled.
const NotInstalled fault.Reason = "app_not_installed"

// ErrUninstalled refuses a change to an app that has been uninstalled.
var ErrUninstalled = fault.Conflicting(NotInstalled, "The app has been uninstalled. Install it again, as a new app.")

// Subscriber runs in the transaction of a change to an app, and sees the app after it.
type Subscriber func(context.Context, *eventlog.Tx, App) error

// Service holds the use cases of apps.
type Service struct {
	Log *eventlog.Log

	OnInstalled []Subscriber
	// These change what depends on an app before it is resumed or uninstalled.
	BeforeResumed, BeforeUninstalled []eventlog.Dependents[ids.ID]
}

// App is an installation. Its ID is that of its principal.
type App struct {
	db.Principal
	State       db.AppState
	Manifest    Manifest
	Consent     Consent
	InstalledBy ids.ID
}

func appOf(row db.GetAppRow) (App, error) {
	app := App{
		Principal: row.Principal, State: row.App.State, InstalledBy: row.App.InstalledBy,
		Consent: Consent{words.As[authz.Scope](row.App.GrantedScopes), words.As[eventtype.Type](row.App.EventSubscriptions)},
	}
	return app, json.Unmarshal(row.App.Manifest, &app.Manifest)
}

// Actor returns the app acting with all the scopes of its installation.
func (a App) Actor(rights authz.Version) authz.Actor {
	return identity.ActorOf(a.Principal, a.Consent.Scopes, rights)
}

// Load returns one app, in any state.
func Load(ctx context.Context, q *db.Queries, id ids.ID) (App, error) {
	row, err := postgres.Found(q.GetApp(ctx, id))
	if err != nil {
		return App{}, err
	}
	return appOf(row)
}

// Get returns one app, in any state.
func (s *Service) Get(ctx context.Context, id ids.ID) (App, error) {
	return Load(ctx, s.Log.DB.Queries, id)
}

// List returns the apps that are not uninstalled, oldest first.
func (s *Service) List(ctx context.Context, after ids.ID, limit int32) ([]App, error) {
	rows, err := s.Log.DB.ListApps(ctx, after, limit)
	if err != nil {
		return nil, err
	}
	list := make([]App, len(rows))
	for i, row := range rows {
		if list[i], err = appOf(db.GetAppRow(row)); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func notify(ctx context.Context, tx *eventlog.Tx, app App, subscribers []Subscriber) error {
	for _, subscriber := range subscribers {
		if err := subscriber(ctx, tx, app); err != nil {
			return err
		}
	}
	return nil
}
