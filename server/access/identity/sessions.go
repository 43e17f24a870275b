package identity

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity/token"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/ratelimit"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// TOTPRequired is the reason of a 401 for the right password without the code that goes with it.
const TOTPRequired fault.Reason = "totp_required"

var (
	errWrongCredentials = fault.New(fault.Unauthenticated, "The handle, the password or the code is wrong.")
	errCodeUsed         = fault.New(fault.Unauthenticated, "This code has been used. Wait for the next one.")
	errCodeMissing      = &fault.Error{Code: fault.Unauthenticated, Reason: TOTPRequired, Detail: "Add the code from your authenticator as totp_code."}
)

// Credentials prove that a user is present.
type Credentials struct {
	Handle             string
	Password, TOTPCode secret.Text
	// Client is the [ratelimit.IPKey] of the caller.
	Client string
}

// Session is a fresh sign-in.
type Session struct {
	Token     secret.Text
	User      User
	ExpiresAt time.Time
}

// SignIn opens a session that starts stepped up.
func (s *Service) SignIn(ctx context.Context, c Credentials) (session Session, err error) {
	err = s.prove(ctx, authz.Actor{}, "session.create", c, func(tx *eventlog.Tx, user User) error {
		text, hash := token.New(s.Pepper, db.TokenKindSes)
		session = Session{Token: text, User: user, ExpiresAt: tx.Now.Add(s.SessionTTL)}
		_, err := tx.InsertToken(ctx, db.InsertTokenParams{
			ID: ids.New(), PrincipalID: user.ID, Kind: db.TokenKindSes, Hash: hash[:], Scopes: []string{},
			CreatedAt: tx.Now, SteppedUpAt: &tx.Now, ExpiresAt: &session.ExpiresAt,
		})
		return err
	})
	return session, err
}

// StepUp renews the step-up of the actor's session.
func (s *Service) StepUp(ctx context.Context, actor authz.Actor, c Credentials) error {
	t, err := s.Log.DB.GetToken(ctx, actor.TokenID)
	if err != nil {
		return err
	}
	if t.Kind != db.TokenKindSes {
		return fault.Forbid(authz.SubjectKindNotAllowed, "An API token cannot step up. Sign in instead.")
	}
	c.Handle = actor.Handle
	return s.prove(ctx, actor, "session.step_up", c, func(tx *eventlog.Tx, _ User) error {
		return tx.StepUpToken(ctx, tx.Now, t.ID)
	})
}

// prove runs then, in a transaction, if c is right. It takes a rate-limit token first and refunds it unless c is
// wrong, so that parallel guesses cannot exceed the limit.
func (s *Service) prove(ctx context.Context, actor authz.Actor, action audit.Action, c Credentials, then func(*eventlog.Tx, User) error) (err error) {
	handle := strings.ToLower(strings.TrimSpace(c.Handle))
	bucket := c.Client + " " + handle
	if d := s.Limiter.Take(ctx, ratelimit.PublicAuth, bucket); !d.Allowed {
		return &fault.Error{Code: fault.RateLimited, Detail: "Too many wrong attempts. Wait, then try again.", RetryAfter: d.RetryAfter}
	}
	seen, err := s.Log.DB.GetUserByHandle(ctx, handle)
	defer func() {
		if !errors.Is(err, errWrongCredentials) {
			s.Limiter.Refund(ctx, ratelimit.PublicAuth, bucket)
		} else if id := seen.Principal.ID; !id.IsZero() {
			s.Trail.Deny(ctx, audit.Denial{Actor: id, Action: action, Target: id, Reason: fault.Reason(fault.Unauthenticated)})
		}
	}()
	if err != nil && !postgres.IsNoRows(err) {
		return err
	}
	step, err := s.verify(ctx, seen, c)
	if err != nil {
		return err
	}

	actor.ID = seen.Principal.ID
	return s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		// The user may have changed while the password was hashed without the lock.
		now, err := tx.GetUser(ctx, actor.ID)
		switch {
		case err != nil:
			return err
		case now.Principal.DisabledAt != nil, now.Login.PasswordHash != seen.Login.PasswordHash,
			!bytes.Equal(now.Login.TOTPSecret, seen.Login.TOTPSecret):
			return errWrongCredentials
		case step != 0 && step <= now.Login.TOTPLastStep:
			return errCodeUsed
		case step != 0:
			now.Login.TOTPLastStep = step
			if err := saveTOTP(ctx, tx, now.Login); err != nil {
				return err
			}
		}
		if err := then(tx, userOf(now.Principal, now.Login)); err != nil {
			return err
		}
		return tx.Audit(ctx, action, actor.ID)
	})
}

// verify checks c against a user, who may be the zero value, and returns the time step of the code.
func (s *Service) verify(ctx context.Context, user db.GetUserByHandleRow, c Credentials) (int64, error) {
	matches, err := passwordMatches(ctx, c.Password, cmp.Or(user.Login.PasswordHash, nobodysHash))
	switch {
	case err != nil:
		return 0, err
	case !matches, user.Principal.ID.IsZero(), user.Principal.DisabledAt != nil:
		return 0, errWrongCredentials
	case user.Login.TOTPSecret == nil:
		return 0, nil
	case c.TOTPCode == "":
		return 0, errCodeMissing
	}
	step, err := s.totpStep(user.Login.TOTPSecret, c.TOTPCode)
	if err == nil && step == 0 {
		err = errWrongCredentials
	}
	return step, err
}

// ExpireSessions removes up to limit sessions that have run out, and returns how many.
func (s *Service) ExpireSessions(ctx context.Context, limit int32) (int64, error) {
	return s.Log.DB.ExpireSessions(ctx, s.Log.Now(), limit)
}
