package instance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/postgres"
	"example.com/bothy/server/secret"
)

const (
	pepperKey = "auth.token_pepper_ref"
	masterKey = "webhook.hmac_master_key_ref"

	mendSecrets = "Give every node the secrets of the first start. " +
		"If they are lost for good, `bothy reset-secrets` sets new ones and revokes what depended on the old"
)

// Keys are the two secrets that the database is useless without.
type Keys struct {
	// Pepper is under the hash of every token, and seals TOTP secrets.
	Pepper secret.Key
	// Master is behind everything that signs a delivery.
	Master secret.Key
}

// LoadKeys reads the keys that two references name. Missing ones are drawn only for an unused database.
func LoadKeys(ctx context.Context, q *db.Queries, pepperRef, masterRef string) (keys Keys, err error) {
	_, err = q.GetInstance(ctx)
	unused := postgres.IsNoRows(err)
	if err != nil && !unused {
		return keys, err
	}
	if keys.Pepper, err = loadKey(pepperKey, pepperRef, unused); err != nil {
		return keys, err
	}
	keys.Master, err = loadKey(masterKey, masterRef, unused)
	return keys, err
}

func loadKey(name, ref string, unused bool) (secret.Key, error) {
	key, err := secret.Load(ref)
	if errors.Is(err, fs.ErrNotExist) {
		if !unused {
			return key, fmt.Errorf("%s: the database is in use, but %w. %s", name, err, mendSecrets)
		}
		if key, err = secret.Generate(ref); err == nil {
			err = handOver(filepath.Dir(pathOf(ref)), pathOf(ref))
		}
	}
	if err != nil {
		return key, fmt.Errorf("%s: %w", name, err)
	}
	return key, nil
}

// Check fails unless k are the keys with these fingerprints.
func (k Keys) Check(pepperFingerprint, masterFingerprint []byte) error {
	return k.match(db.Instance{PepperFingerprint: pepperFingerprint, MasterKeyFingerprint: masterFingerprint}, nil)
}

// match takes the result of GetInstance, and fails if the database was set up with other keys.
func (k Keys) match(row db.Instance, err error) error {
	const mismatch = "%s: this is not the secret that the database was set up with. %s"
	switch {
	case err != nil:
		return err
	case !bytes.Equal(row.PepperFingerprint, k.Pepper.Fingerprint()):
		return fmt.Errorf(mismatch, pepperKey, mendSecrets)
	case !bytes.Equal(row.MasterKeyFingerprint, k.Master.Fingerprint()):
		return fmt.Errorf(mismatch, masterKey, mendSecrets)
	}
	return nil
}
