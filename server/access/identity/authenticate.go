package identity

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity/token"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/store/postgres"
)

// ErrUnauthenticated answers a token that is missing, wrong, revoked or expired.
var ErrUnauthenticated = fault.New(fault.Unauthenticated,
	"Send a valid session or API token as Authorization: Bearer. Sign in at POST /api/v1/sessions to get one.")

var errSuspended = fault.New(fault.Unauthenticated, "The app is suspended. An owner can resume it.")

// Authenticate returns the actor of a session or an API token, on the current rights.
func (s *Service) Authenticate(ctx context.Context, bearer secret.Text) (authz.Actor, error) {
	kind, hash, ok := token.Check(s.Pepper, bearer)
	if !ok || kind == db.TokenKindWhi {
		return authz.Actor{}, ErrUnauthenticated
	}
	row, err := s.Log.DB.GetBearer(ctx, hash[:])
	t, p, now := row.Token, row.Principal, s.Log.Now()
	switch {
	case postgres.IsNoRows(err), err == nil && t.ExpiresAt != nil && !now.Before(*t.ExpiresAt):
		return authz.Actor{}, ErrUnauthenticated
	case err != nil:
		return authz.Actor{}, err
	case row.AppState != nil && *row.AppState != db.AppStateActive:
		return authz.Actor{}, errSuspended
	}

	actor := ActorOf(p, words.As[authz.Scope](row.GrantedScopes), authz.Version(row.RightsVersion))
	s.Log.Rights.Saw(actor.Rights)
	actor.TokenID = t.ID
	if len(t.Scopes) > 0 {
		actor = actor.Within(words.As[authz.Scope](t.Scopes)...)
	}
	if t.ExpiresAt != nil {
		actor.ExpiresAt = *t.ExpiresAt
	}
	if t.SteppedUpAt != nil && now.Sub(*t.SteppedUpAt) < s.StepUpMaxAge {
		actor.StepUpUntil = t.SteppedUpAt.Add(s.StepUpMaxAge)
	}
	if t.LastUsedAt == nil || now.Sub(*t.LastUsedAt) >= s.LastUsedGranularity {
		if err := s.Log.DB.TouchToken(ctx, now, t.ID); err != nil {
			s.Log.Logger.WarnContext(ctx, "use of a token not noted", "error", err)
		}
	}
	return actor, nil
}

// ActorOf returns p as an actor. If p is an app, it is limited to the scopes of its installation.
func ActorOf(p db.Principal, granted []authz.Scope, rights authz.Version) authz.Actor {
	return authz.Actor{
		ID: p.ID, Kind: p.Kind, Handle: p.Handle, DisplayName: p.DisplayName, Owner: p.Owner,
		Scoped: p.Kind == db.PrincipalKindApp, Scopes: granted, Rights: rights,
	}
}
