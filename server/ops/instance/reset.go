package instance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
)

// Loss is the state of an instance's two keys.
type Loss struct{ Pepper, Master Successor }

// Any reports whether there is something to reset.
func (l Loss) Any() bool { return l.Pepper.Lost || l.Master.Lost }

// Successor is the key that will hold after a reset. Unless the old one is lost, it is the old one.
type Successor struct {
	// Lost says that Ref does not lead to the key that the database knows.
	Lost bool
	// Drawn says that Ref leads to no key at all, so that a random one will be stored there. A key that
	// is found is adopted, never overwritten: that is how one is given through the environment.
	Drawn bool
	Ref   string

	key secret.Key
}

// Assess finds out which keys are lost. One that cannot be read is an error, not a loss.
func Assess(ctx context.Context, q *db.Queries, files Files) (loss Loss, err error) {
	row, err := q.GetInstance(ctx)
	if err != nil {
		return loss, err
	}
	if loss.Pepper, err = files.pepper().successor(row.PepperFingerprint); err != nil {
		return loss, err
	}
	loss.Master, err = files.master().successor(row.MasterKeyFingerprint)
	return loss, err
}

func (s slot) successor(fingerprint []byte) (Successor, error) {
	key, err := secret.Load(s.ref)
	if errors.Is(err, fs.ErrNotExist) {
		return Successor{Lost: true, Drawn: true, Ref: s.ref, key: secret.NewKey()}, nil
	}
	if err != nil {
		return Successor{}, fmt.Errorf("%s: %w", s.setting, err)
	}
	return Successor{Lost: !bytes.Equal(key.Fingerprint(), fingerprint), Ref: s.ref, key: key}, nil
}

// Revoked counts what went with the lost keys.
type Revoked struct {
	Tokens, TOTPs, WebhookURLs int64
	// Subscriptions were paused.
	Subscriptions int
}

// Rekey replaces what a lost master key protected, and returns how many subscriptions it paused.
type Rekey func(context.Context, *eventlog.Tx, secret.Key) (int, error)

// ResetSecrets puts the successors of the lost keys into use. No node may be running.
func ResetSecrets(ctx context.Context, log *eventlog.Log, dataDir string, loss Loss, rekey Rekey) (Revoked, error) {
	// The files come first. After a crash, the next run finds them and adopts them.
	for _, next := range []Successor{loss.Pepper, loss.Master} {
		if next.Drawn {
			if err := writeSecret(dataDir, pathOf(next.Ref), next.key.Hex()); err != nil {
				return Revoked{}, err
			}
		}
	}
	revoked, err := eventlog.Change(ctx, log, authz.System, func(tx *eventlog.Tx) (revoked Revoked, err error) {
		if loss.Pepper.Lost {
			if revoked, err = revokePeppered(ctx, tx); err != nil {
				return revoked, err
			}
		}
		if loss.Master.Lost {
			if revoked.Subscriptions, err = rekey(ctx, tx, loss.Master.key); err != nil {
				return revoked, err
			}
		}
		if err := tx.SetFingerprints(ctx, loss.Pepper.key.Fingerprint(), loss.Master.key.Fingerprint()); err != nil {
			return revoked, err
		}
		return revoked, tx.Audit(ctx, "instance.reset_secrets", ids.None,
			audit.With("token_pepper", loss.Pepper.Lost), audit.With("webhook_master_key", loss.Master.Lost))
	})
	if err == nil && loss.Pepper.Lost {
		err = os.RemoveAll(filepath.Join(dataDir, WebhookURLFile))
	}
	return revoked, err
}

func revokePeppered(ctx context.Context, tx *eventlog.Tx) (revoked Revoked, err error) {
	if revoked.Tokens, err = tx.RevokeAllTokens(ctx, tx.Now); err != nil {
		return revoked, err
	}
	if revoked.TOTPs, err = tx.RemoveAllTOTP(ctx); err != nil {
		return revoked, err
	}
	revoked.WebhookURLs, err = tx.VoidWebhookURLs(ctx)
	return revoked, err
}
