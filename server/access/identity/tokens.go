package identity

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity/token"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

var tokenKinds = map[db.PrincipalKind]db.TokenKind{
	db.PrincipalKindUser:  db.TokenKindPat,
	db.PrincipalKindApp:   db.TokenKindApp,
	db.PrincipalKindAgent: db.TokenKindAgt,
}

// NewToken describes an API token to create.
type NewToken struct {
	Principal ids.ID
	Name      string
	Scopes    []authz.Scope
	ExpiresAt *time.Time
}

// CreateToken creates an API token and returns its secret, which is not stored.
func (s *Service) CreateToken(ctx context.Context, actor authz.Actor, n NewToken) (t db.Token, text secret.Text, err error) {
	if n.ExpiresAt != nil && !n.ExpiresAt.After(s.Log.Now()) {
		return t, "", fault.At("/expires_at", fault.Invalid, "This time has passed. Give a later one, or none.")
	}
	err = s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		p, err := Active(ctx, tx, n.Principal)
		if err != nil {
			return err
		}
		var hash token.Hash
		text, hash = token.New(s.Pepper, tokenKinds[p.Kind])
		t, err = tx.InsertToken(ctx, db.InsertTokenParams{
			ID: ids.New(), PrincipalID: p.ID, Kind: tokenKinds[p.Kind], Name: n.Name, Hash: hash[:],
			Scopes: words.As[string](n.Scopes), CreatedAt: tx.Now, ExpiresAt: n.ExpiresAt,
		})
		if err != nil {
			return err
		}
		return tx.Audit(ctx, "token.create", p.ID, audit.With("token_id", t.ID), audit.With("scopes", t.Scopes))
	})
	return t, text, err
}

// Tokens lists the API tokens of a principal, oldest first.
func (s *Service) Tokens(ctx context.Context, principal, after ids.ID, limit int32) ([]db.Token, error) {
	if _, err := postgres.Found(s.Log.DB.GetPrincipal(ctx, principal)); err != nil {
		return nil, err
	}
	return s.Log.DB.ListTokens(ctx, principal, after, limit)
}

// RevokeToken ends a token or a session.
func (s *Service) RevokeToken(ctx context.Context, actor authz.Actor, action audit.Action, id ids.ID) error {
	return s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		revoked, err := tx.RevokeToken(ctx, tx.Now, id)
		if err != nil {
			return err
		}
		return tx.Audit(ctx, action, id, audit.Changed(revoked > 0))
	})
}

// RevokeTokens is the [eventlog.Dependents] that ends the sessions and API tokens of a principal. If the actor's own
// is among them it goes last, so that the call can be decided again between two batches.
func RevokeTokens(ctx context.Context, tx *eventlog.Tx, principal ids.ID, limit int32) (int64, error) {
	own := tx.Actor.TokenID
	revoked, err := tx.RevokeTokensOf(ctx, db.RevokeTokensOfParams{Now: tx.Now, PrincipalID: principal, Keep: own, MaxRows: limit})
	if err == nil && revoked < int64(limit) && principal == tx.Actor.ID {
		_, err = tx.RevokeToken(ctx, tx.Now, own)
	}
	return revoked, err
}

// LocateToken is the [authz.Locator] of tokens.
func (s *Service) LocateToken(ctx context.Context, _ authz.Version, id ids.ID) (authz.Target, error) {
	t, err := postgres.Found(s.Log.DB.GetToken(ctx, id))
	return authz.Target{Holder: t.PrincipalID, Private: true}, err
}
