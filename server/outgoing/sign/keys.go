package sign

import (
	"crypto/ed25519"
	"fmt"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/secret"
)

const keyPurpose = "signing key"

// KeyState is the stage of a key in a rotation. It follows from the time, so no job has to advance it.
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

// GenerateKey returns a new public key, and its private key encrypted under master.
func GenerateKey(master secret.Key) (public ed25519.PublicKey, sealed []byte, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	return public, master.Seal(keyPurpose, private.Seed()), nil
}

// Published returns the keys that a receiver should accept at a time. Like rows, they are newest first.
func Published(rows []db.SigningKey, now time.Time) (keys []Key) {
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

// ActiveKid returns the id of the active key among keys.
func ActiveKid(keys []Key) string {
	for _, key := range keys {
		if key.State == KeyActive {
			return key.Kid
		}
	}
	return ""
}

// Keyring is the instance's signing keys, decrypted.
type Keyring struct {
	rows    []db.SigningKey
	private map[string]ed25519.PrivateKey
}

// OpenKeyring decrypts stored keys, which are newest first.
func OpenKeyring(master secret.Key, rows []db.SigningKey) (*Keyring, error) {
	k := &Keyring{rows, map[string]ed25519.PrivateKey{}}
	for _, row := range rows {
		seed, err := master.Open(keyPurpose, row.Sealed)
		if err != nil {
			return nil, fmt.Errorf("signing key %s: %w", row.Kid, err)
		}
		k.private[row.Kid] = ed25519.NewKeyFromSeed(seed)
	}
	return k, nil
}

// Signers returns the keys that sign at a time, and the id of the active one.
func (k *Keyring) Signers(now time.Time) (signers []ed25519.PrivateKey, activeKid string) {
	keys := Published(k.rows, now)
	for _, key := range keys {
		if key.State != KeyNext {
			signers = append(signers, k.private[key.Kid])
		}
	}
	return signers, ActiveKid(keys)
}
