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

// Recover lets an owner back in with a new password alone, and revokes their sessions and
// tokens. It checks no rights: whoever can reach the database may do this.
func Recover(ctx context.Context, log *eventlog.Log, dataDir, handle string) (Recovery, error) {
	password := secret.Text(rand.Text())
	hash, err := identity.HashPassword(ctx, password)
	if err != nil {
		return Recovery{}, err
	}
	var done Recovery
	err = log.InBatches(ctx, authz.System, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		row, err := findOwner(ctx, tx, handle)
		if err != nil {
			return false, err
		}
		if more, err := eventlog.Cleanup(ctx, tx, row.Principal.ID, limit, identity.RevokeTokens); more || err != nil {
			return more, err
		}
		done, err = reopen(ctx, tx, row, hash)
		return false, err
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

func findOwner(ctx context.Context, tx *eventlog.Tx, handle string) (db.GetUserByHandleRow, error) {
	row, err := tx.GetUserByHandle(ctx, handle)
	if row.Principal.Owner || err != nil && !postgres.IsNoRows(err) {
		return row, err
	}
	owners, err := tx.ListOwnerHandles(ctx)
	if err != nil {
		return row, err
	}
	return row, fmt.Errorf("no owner has the handle %q. Name one of these, who can then reset anyone's password: %s", handle, strings.Join(owners, ", "))
}

func reopen(ctx context.Context, tx *eventlog.Tx, row db.GetUserByHandleRow, hash identity.PasswordHash) (done Recovery, err error) {
	owner := row.Principal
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
	return done, tx.Audit(ctx, "user.recover", owner.ID, audit.With("totp_removed", done.HadTOTP), audit.With("enabled", done.WasDisabled))
}
