package apps

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/store/eventlog"
)

// Install installs an app. Without events in the consent, it gets those of its manifest if its scopes
// allow any.
func (s *Service) Install(ctx context.Context, actor authz.Actor, m Manifest, c Consent) (App, error) {
	if err := CheckSubscribable("/manifest/events", m.Events); err != nil {
		return App{}, err
	}
	for _, scope := range m.RequiredScopes {
		if !slices.Contains(c.Scopes, scope) {
			return App{}, fault.At("/granted_scopes", fault.Required, fmt.Sprintf("The manifest requires the scope %s.", scope))
		}
	}
	if len(c.Events) == 0 && c.allowsEvents() {
		c.Events = m.Events
	}
	if err := m.check(c); err != nil {
		return App{}, err
	}
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (App, error) { return s.install(ctx, tx, m, c) })
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// InstallWriter installs an app that can do nothing but write, as part of a larger change.
func (s *Service) InstallWriter(ctx context.Context, tx *eventlog.Tx, name string) (App, error) {
	slug := notInSlug.ReplaceAllString(strings.ToLower(name), "-")
	slug = cmp.Or(strings.Trim(slug[:min(len(slug), 48)], "-"), "webhook")
	taken, err := tx.IsHandleTaken(ctx, slug)
	if err != nil {
		return App{}, err
	}
	if taken {
		slug += "-" + strings.ToLower(rand.Text()[:8])
	}
	write := []authz.Scope{authz.MessagesWrite}
	return s.install(ctx, tx, Manifest{Slug: slug, Name: name, RequiredScopes: write}, Consent{Scopes: write})
}

func (s *Service) install(ctx context.Context, tx *eventlog.Tx, m Manifest, c Consent) (App, error) {
	manifest, err := json.Marshal(m)
	if err != nil {
		return App{}, err
	}
	p, err := identity.AddPrincipal(ctx, tx, db.Principal{Kind: db.PrincipalKindApp, Handle: m.Slug, DisplayName: m.Name})
	if err != nil {
		return App{}, err
	}
	row, err := tx.InsertApp(ctx, db.InsertAppParams{
		ID: p.ID, Manifest: manifest, GrantedScopes: words.As[string](c.Scopes), EventSubscriptions: words.As[string](c.Events),
		InstalledBy: tx.Actor.ID, CreatedAt: tx.Now,
	})
	if err != nil {
		return App{}, err
	}
	app := App{Principal: p, State: row.State, Manifest: m, Consent: c, InstalledBy: row.InstalledBy}
	if err := tx.Audit(ctx, "app.install", p.ID, audit.With("slug", m.Slug), audit.With("scopes", c.Scopes), audit.With("events", c.Events)); err != nil {
		return App{}, err
	}
	return app, notify(ctx, tx, app, s.OnInstalled)
}
