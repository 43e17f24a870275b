package instance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/postgres"
)

const (
	pepperSetting = "auth.token_pepper_ref"
	masterSetting = "webhook.hmac_master_key_ref"

	mendSecrets = "Give every node the secrets of the first start. " +
		"If they are lost for good, `bothy reset-secrets` sets new ones and revokes what depended on the old"
)

// Keys are the two secrets that the database is useless without.
type Keys struct {
	// Pepper is the HMAC key of tokens and receipts, and encrypts TOTP secrets.
	Pepper secret.Key
	// Master encrypts the signing keys and fixed headers, and subscriptions' secrets are derived from it.
	Master secret.Key
}

// LoadKeys reads the keys that two references name. Missing ones are generated only for an unused database.
func LoadKeys(ctx context.Context, q *db.Queries, pepperRef, masterRef string) (Keys, error) {
	_, err := q.GetInstance(ctx)
	unused := postgres.IsNoRows(err)
	if err != nil && !unused {
		return Keys{}, err
	}
	return Files{PepperRef: pepperRef, MasterRef: masterRef}.load(unused)
}

// Keys reads both keys of a database that is in use.
func (f Files) Keys() (Keys, error) { return f.load(false) }

func (f Files) load(mayDraw bool) (keys Keys, err error) {
	if keys.Pepper, err = f.pepper().load(mayDraw); err != nil {
		return keys, err
	}
	keys.Master, err = f.master().load(mayDraw)
	return keys, err
}

func (s slot) load(mayDraw bool) (secret.Key, error) {
	key, err := secret.Load(s.ref)
	if errors.Is(err, fs.ErrNotExist) {
		if !mayDraw {
			return key, fmt.Errorf("%s: the database is in use, but %w. %s", s.setting, err, mendSecrets)
		}
		if key, err = secret.Generate(s.ref); err == nil {
			err = handOver(filepath.Dir(pathOf(s.ref)), pathOf(s.ref))
		}
	}
	if err != nil {
		return key, fmt.Errorf("%s: %w", s.setting, err)
	}
	return key, nil
}

// Check fails unless k are the keys with these fingerprints.
func (k Keys) Check(pepperFingerprint, masterFingerprint []byte) error {
	const mismatch = "%s: this is not the secret that the database was set up with. %s"
	switch {
	case !bytes.Equal(pepperFingerprint, k.Pepper.Fingerprint()):
		return fmt.Errorf(mismatch, pepperSetting, mendSecrets)
	case !bytes.Equal(masterFingerprint, k.Master.Fingerprint()):
		return fmt.Errorf(mismatch, masterSetting, mendSecrets)
	}
	return nil
}
