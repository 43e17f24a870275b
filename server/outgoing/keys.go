package outgoing

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/outgoing/sign"
	"example.com/bothy/server/store/eventlog"
)

// KeyCacheLifetime is how long a receiver may keep the published keys, and so how long a new one is
// published before it signs.
const KeyCacheLifetime = 5 * time.Minute

// Keys returns the keys that a receiver should accept.
func (s *Service) Keys(ctx context.Context) ([]sign.Key, error) {
	rows, err := s.db.ListSigningKeys(ctx)
	return sign.Published(rows, s.log.Now()), err
}

// EnsureKey generates the first signing key, unless there is one.
func (s *Service) EnsureKey(ctx context.Context) error {
	return s.log.Write(ctx, authz.System, func(tx *eventlog.Tx) error {
		if rows, err := tx.ListSigningKeys(ctx); err != nil || len(rows) > 0 {
			return err
		}
		_, err := replaceKeys(ctx, tx, s.master)
		return err
	})
}

// RotateKey publishes a new key, which signs after [KeyCacheLifetime]; the old one then goes on signing for
// the overlap. In an emergency, the new key is at once the only one.
func (s *Service) RotateKey(ctx context.Context, actor authz.Actor, emergency bool) ([]sign.Key, error) {
	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) ([]sign.Key, error) {
		var kid string
		var err error
		if emergency {
			kid, err = replaceKeys(ctx, tx, s.master)
		} else {
			kid, err = s.scheduleKey(ctx, tx)
		}
		if err != nil {
			return nil, err
		}
		if err := tx.Audit(ctx, "signing_key.rotate", ids.None, audit.With("kid", kid), audit.With("emergency", emergency), audit.Changed(kid != "")); err != nil {
			return nil, err
		}
		rows, err := tx.ListSigningKeys(ctx)
		return sign.Published(rows, tx.Now), err
	})
}

// scheduleKey returns no kid if a rotation is under way already.
func (s *Service) scheduleKey(ctx context.Context, tx *eventlog.Tx) (string, error) {
	rows, err := tx.ListSigningKeys(ctx)
	if err != nil || len(rows) > 0 && rows[0].SignsFrom.After(tx.Now) {
		return "", err
	}
	if err := tx.DeleteSigningKeys(ctx, false, tx.Now); err != nil {
		return "", err
	}
	from := tx.Now.Add(KeyCacheLifetime)
	if err := tx.RetireSigningKey(ctx, from.Add(s.overlap)); err != nil {
		return "", err
	}
	return addKey(ctx, tx, s.master, from)
}

func replaceKeys(ctx context.Context, tx *eventlog.Tx, master secret.Key) (string, error) {
	if err := tx.DeleteSigningKeys(ctx, true, tx.Now); err != nil {
		return "", err
	}
	return addKey(ctx, tx, master, time.Unix(0, 0)) // Active by the clock of any node.
}

func addKey(ctx context.Context, tx *eventlog.Tx, master secret.Key, signsFrom time.Time) (string, error) {
	public, sealed, err := sign.GenerateKey(master)
	if err != nil {
		return "", err
	}
	kid := ids.New().String()
	return kid, tx.InsertSigningKey(ctx, db.InsertSigningKeyParams{
		Kid: kid, PublicKey: public, Sealed: sealed, SignsFrom: signsFrom,
	})
}
