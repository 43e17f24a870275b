package outgoing

import (
	"context"
	"crypto/ed25519"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
)

// KeyCacheLifetime is how long a receiver may keep the published keys, and so how long a new one is
// published before it signs.
const KeyCacheLifetime = 5 * time.Minute

const keyPurpose = "signing key"

// KeyState is the place of a key in a rotation. It follows from the time, so no job has to move it.
type KeyState string

// The states, in the order that a key passes through them.
const (
	KeyNext     KeyState = "next"
	KeyActive   KeyState = "active"
	KeyRetiring KeyState = "retiring"
)

// Key is a published signing key.
type Key struct {
	Kid    string
	Public ed25519.PublicKey
	State  KeyState
	// NotAfter is when a retiring key ends.
	NotAfter *time.Time
}

// published returns the keys that count at a time. Like rows, they are newest first.
func published(rows []db.SigningKey, now time.Time) (keys []Key) {
	superseded := false
	for _, row := range rows {
		key := Key{Kid: row.Kid, Public: row.PublicKey}
		switch {
		case row.SignsFrom.After(now):
			key.State = KeyNext
		case !superseded:
			key.State, superseded = KeyActive, true
		case row.NotAfter != nil && row.NotAfter.After(now):
			key.State, key.NotAfter = KeyRetiring, row.NotAfter
		default:
			continue
		}
		keys = append(keys, key)
	}
	return keys
}

func activeKid(keys []Key) string {
	for _, key := range keys {
		if key.State == KeyActive {
			return key.Kid
		}
	}
	return ""
}

// Keys returns the keys that a receiver should accept.
func (s *Service) Keys(ctx context.Context) ([]Key, error) {
	rows, err := s.db.ListSigningKeys(ctx)
	return published(rows, s.Log.Now()), err
}

// EnsureKey draws the first signing key, unless there is one.
func (s *Service) EnsureKey(ctx context.Context) error {
	return s.Log.Write(ctx, authz.System, func(tx *eventlog.Tx) error {
		if rows, err := tx.ListSigningKeys(ctx); err != nil || len(rows) > 0 {
			return err
		}
		_, err := replaceKeys(ctx, tx, s.Master)
		return err
	})
}

// RotateKey publishes a new key, which signs after [KeyCacheLifetime]; the old one then goes on signing for
// the overlap. In an emergency, the new key is at once the only one.
func (s *Service) RotateKey(ctx context.Context, actor authz.Actor, emergency bool) ([]Key, error) {
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) ([]Key, error) {
		var kid string
		var err error
		if emergency {
			kid, err = replaceKeys(ctx, tx, s.Master)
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
		return published(rows, tx.Now), err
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
	if err := tx.RetireSigningKey(ctx, from.Add(s.Overlap)); err != nil {
		return "", err
	}
	return addKey(ctx, tx, s.Master, from)
}

func replaceKeys(ctx context.Context, tx *eventlog.Tx, master secret.Key) (string, error) {
	if err := tx.DeleteSigningKeys(ctx, true, tx.Now); err != nil {
		return "", err
	}
	return addKey(ctx, tx, master, time.Unix(0, 0)) // Active by the clock of any node.
}

func addKey(ctx context.Context, tx *eventlog.Tx, master secret.Key, signsFrom time.Time) (string, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	kid := ids.New().String()
	return kid, tx.InsertSigningKey(ctx, db.InsertSigningKeyParams{
		Kid: kid, PublicKey: public, Sealed: master.Seal(keyPurpose, private.Seed()), SignsFrom: signsFrom,
	})
}
