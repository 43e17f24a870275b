package identity

import (
	"context"
	"crypto/subtle"
	"fmt"
	"strings"
	"time"

	"github.com/pquerna/otp/totp"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

const (
	totpPurpose = "totp"
	totpPeriod  = 30 // seconds, which is all that most authenticators support
)

// EnrollTOTP draws a secret for the actor, and returns it plain and as an otpauth address. A secret
// that is in use stays so until the new one is confirmed.
func (s *Service) EnrollTOTP(ctx context.Context, actor authz.Actor) (plain, uri secret.Text, err error) {
	key, err := totp.Generate(totp.GenerateOpts{Issuer: "Bothy", AccountName: actor.Handle, Period: totpPeriod})
	if err != nil {
		return "", "", err
	}
	err = s.changeTOTP(ctx, actor, "user.enroll_totp", actor.ID, func(l *db.Login) (bool, error) {
		l.TOTPPending = s.Pepper.Seal(totpPurpose, []byte(key.Secret()))
		return true, nil
	})
	return secret.Text(key.Secret()), secret.Text(key.URL()), err
}

// ConfirmTOTP puts the pending secret into use, if code was made from it.
func (s *Service) ConfirmTOTP(ctx context.Context, actor authz.Actor, code secret.Text) error {
	return s.changeTOTP(ctx, actor, "user.confirm_totp", actor.ID, func(l *db.Login) (bool, error) {
		if l.TOTPPending == nil {
			return false, fault.Conflicting(TOTPNotPending, "There is no enrolment to confirm. Start one first.")
		}
		step, err := s.totpStep(l.TOTPPending, code)
		if err != nil {
			return false, err
		}
		if step == 0 {
			return false, fault.At("/totp_code", fault.Invalid, "This is not the current code. Check the clock of your device.")
		}
		l.TOTPSecret, l.TOTPPending, l.TOTPLastStep = l.TOTPPending, nil, step
		return true, nil
	})
}

// RemoveTOTP lets a user sign in with a password alone again.
func (s *Service) RemoveTOTP(ctx context.Context, actor authz.Actor, user ids.ID) error {
	return s.changeTOTP(ctx, actor, "user.remove_totp", user, func(l *db.Login) (bool, error) {
		had := l.TOTPSecret != nil
		l.TOTPSecret, l.TOTPPending = nil, nil
		return had, nil
	})
}

func (s *Service) changeTOTP(ctx context.Context, actor authz.Actor, action audit.Action, user ids.ID, change func(*db.Login) (bool, error)) error {
	return s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		row, err := postgres.Found(tx.GetUser(ctx, user))
		if err != nil {
			return err
		}
		changed, err := change(&row.Login)
		if err != nil {
			return err
		}
		if err := saveTOTP(ctx, tx, row.Login); err != nil {
			return err
		}
		return tx.Audit(ctx, action, user, audit.Changed(changed))
	})
}

func saveTOTP(ctx context.Context, tx *eventlog.Tx, l db.Login) error {
	return tx.SetTOTP(ctx, db.SetTOTPParams{UserID: l.UserID, TOTPSecret: l.TOTPSecret, TOTPPending: l.TOTPPending, TOTPLastStep: l.TOTPLastStep})
}

// totpStep returns the time step for which code is right, or 0. A clock may be one step off.
func (s *Service) totpStep(sealed []byte, code secret.Text) (int64, error) {
	plain, err := s.Pepper.Open(totpPurpose, sealed)
	if err != nil {
		return 0, fmt.Errorf("open a TOTP secret: %w", err)
	}
	typed := strings.Join(strings.Fields(code.Reveal()), "") // Authenticators show "123 456".
	now := s.Log.Now().Unix() / totpPeriod
	for step := now - 1; step <= now+1; step++ {
		want, err := totp.GenerateCode(string(plain), time.Unix(step*totpPeriod, 0))
		if err != nil {
			return 0, err
		}
		if subtle.ConstantTimeCompare([]byte(typed), []byte(want)) == 1 {
			return step, nil
		}
	}
	return 0, nil
}
