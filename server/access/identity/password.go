package identity

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// ChangePassword sets the actor's own password and ends their other sessions.
func (s *Service) ChangePassword(ctx context.Context, actor authz.Actor, password secret.Text) error {
	return s.setPassword(ctx, actor, "user.change_password", actor.ID, password, func(ctx context.Context, tx *eventlog.Tx, id ids.ID, limit int32) (int64, error) {
		return tx.RevokeOtherSessions(ctx, db.RevokeOtherSessionsParams{Now: tx.Now, PrincipalID: id, Keep: actor.TokenID, MaxRows: limit})
	})
}

// ResetPassword sets a user's password and revokes every token, since whoever knew the old one could create them.
func (s *Service) ResetPassword(ctx context.Context, actor authz.Actor, id ids.ID, password secret.Text) error {
	return s.setPassword(ctx, actor, "user.reset_password", id, password, RevokeTokens)
}

func (s *Service) setPassword(ctx context.Context, actor authz.Actor, action audit.Action, id ids.ID, password secret.Text, revoke eventlog.Dependents[ids.ID]) error {
	hash, err := HashPassword(ctx, password)
	if err != nil {
		return err
	}
	return s.Log.InBatches(ctx, actor, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		if _, err := postgres.Found(tx.GetUser(ctx, id)); err != nil {
			return false, err
		}
		if more, err := eventlog.Cleanup(ctx, tx, id, limit, revoke); more || err != nil {
			return more, err
		}
		if err := tx.SetPassword(ctx, id, string(hash)); err != nil {
			return false, err
		}
		return false, tx.Audit(ctx, action, id)
	})
}
