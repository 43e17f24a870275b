package instance

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// Recovery is what [Recover] did.
type Recovery struct {
	// Password is set from the commit on, even if there is an error too.
	Password secret.Text
	// File holds the password as well. Only the first owner has one.
	File                 string
	HadTOTP, WasDisabled bool
}

// Recover lets an owner back in with a new password alone, and ends all that was opened with the old
// credentials. Its only authority is access to the database.
func Recover(ctx context.Context, log *eventlog.Log, dataDir, handle string) (Recovery, error) {
	password := secret.Text(rand.Text())
	hash, err := identity.HashPassword(ctx, password)
	if err != nil {
		return Recovery{}, err
	}
	done, err := eventlog.Change(ctx, log, authz.System, func(tx *eventlog.Tx) (Recovery, error) {
		return reopen(ctx, tx, handle, hash)
	})
	if err != nil {
		return Recovery{}, err
	}
	done.Password = password
	// After the commit, so that a failure leaves the file with the password that still works.
	if handle == OwnerHandle {
		if err := writeFile(dataDir, OwnerPasswordFile, password); err != nil {
			return done, err
		}
		done.File = filepath.Join(dataDir, OwnerPasswordFile)
	}
	return done, nil
}

func reopen(ctx context.Context, tx *eventlog.Tx, handle string, hash identity.PasswordHash) (done Recovery, err error) {
	row, err := tx.GetUserByHandle(ctx, handle)
	if err != nil && !postgres.IsNoRows(err) {
		return done, err
	}
	owner := row.Principal
	if !owner.Owner {
		owners, err := tx.ListOwnerHandles(ctx)
		if err != nil {
			return done, err
		}
		return done, fmt.Errorf("no owner has the handle %q. Name one of these, who can then reset anyone's password: %s", handle, strings.Join(owners, ", "))
	}
	done.HadTOTP, done.WasDisabled = row.Login.TOTPSecret != nil, owner.DisabledAt != nil

	owner.DisabledAt = nil
	if err := identity.SavePrincipal(ctx, tx, owner); err != nil {
		return done, err
	}
	if err := tx.SetPassword(ctx, owner.ID, string(hash)); err != nil {
		return done, err
	}
	if err := tx.SetTOTP(ctx, db.SetTOTPParams{UserID: owner.ID}); err != nil {
		return done, err
	}
	if err := tx.RevokeTokensOf(ctx, tx.Now, owner.ID); err != nil {
		return done, err
	}
	return done, tx.Audit(ctx, "user.recover", owner.ID, audit.With("totp_removed", done.HadTOTP), audit.With("enabled", done.WasDisabled))
}
