package identity

import (
	"context"
	"time"

	"github.com/alexedwards/argon2id"
	"golang.org/x/sync/semaphore"

	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// hashParams is OWASP's recommendation for argon2id with little memory. A hash names its own
// parameters, so they can be raised without a migration.
var hashParams = &argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

// nobodysHash is checked for an unknown handle, so that it takes as long as a known one.
const nobodysHash = "$argon2id$v=19$m=19456,t=2,p=1$EXAMPLEEXAMPLEEXAMPLEA$EXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEA"

// hashing lets one hash run at a time in the process, so that a flood of sign-ins costs one core and
// one hash's memory, and the posts keep the rest.
var hashing = semaphore.NewWeighted(1)

const hashingPatience = 5 * time.Second

func inTurn[T any](ctx context.Context, hash func() (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, hashingPatience)
	defer cancel()
	if err := hashing.Acquire(ctx, 1); err != nil {
		return result, fault.Busy("Too many passwords are being checked. Try again shortly.", err)
	}
	defer hashing.Release(1)
	return hash()
}

// PasswordHash is a password as it is stored.
type PasswordHash string

// HashPassword is slow on purpose. Call it before a transaction, not in one.
func HashPassword(ctx context.Context, password secret.Text) (PasswordHash, error) {
	hash, err := inTurn(ctx, func() (string, error) { return argon2id.CreateHash(password.Reveal(), hashParams) })
	return PasswordHash(hash), err
}

func passwordMatches(ctx context.Context, password secret.Text, hash string) (bool, error) {
	return inTurn(ctx, func() (bool, error) { return argon2id.ComparePasswordAndHash(password.Reveal(), hash) })
}

// ChangePassword sets the actor's own password and ends their other sessions.
func (s *Service) ChangePassword(ctx context.Context, actor authz.Actor, password secret.Text) error {
	return s.setPassword(ctx, actor, "user.change_password", actor.ID, password, func(ctx context.Context, tx *eventlog.Tx) error {
		return tx.RevokeOtherSessions(ctx, tx.Now, actor.ID, actor.TokenID)
	})
}

// ResetPassword sets a user's password and revokes every token that the old one may have bought.
func (s *Service) ResetPassword(ctx context.Context, actor authz.Actor, id ids.ID, password secret.Text) error {
	return s.setPassword(ctx, actor, "user.reset_password", id, password, func(ctx context.Context, tx *eventlog.Tx) error {
		return tx.RevokeTokensOf(ctx, tx.Now, id)
	})
}

func (s *Service) setPassword(ctx context.Context, actor authz.Actor, action audit.Action, id ids.ID, password secret.Text, revoke eventlog.Step) error {
	hash, err := HashPassword(ctx, password)
	if err != nil {
		return err
	}
	return s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		if _, err := postgres.Found(tx.GetUser(ctx, id)); err != nil {
			return err
		}
		if err := tx.SetPassword(ctx, id, string(hash)); err != nil {
			return err
		}
		if err := revoke(ctx, tx); err != nil {
			return err
		}
		return tx.Audit(ctx, action, id)
	})
}
