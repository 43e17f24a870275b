package instance

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/incoming"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// What the first start creates, and the files in data_dir that it writes.
const (
	OwnerHandle       = "admin"
	OwnerPasswordFile = "owner-password"
	WebhookURLFile    = "webhook-url"
)

// Welcome is what a newcomer needs after the first start.
type Welcome struct {
	OwnerPassword, WebhookURL secret.Text
}

// FirstStart fills an empty database with an owner, a space, a channel and a webhook. It returns nil if
// that has been done before, by any node, and then checks that keys are the ones that were used.
func FirstStart(ctx context.Context, log *eventlog.Log, hooks *incoming.Service, keys Keys, dataDir string) (*Welcome, error) {
	if used, err := checkUsed(ctx, log.DB.Queries, keys); used || err != nil {
		return nil, err
	}
	password := secret.Text(rand.Text())
	hash, err := identity.HashPassword(ctx, password)
	if err != nil {
		return nil, err
	}
	return eventlog.Change(ctx, log, authz.System, func(tx *eventlog.Tx) (*Welcome, error) {
		if used, err := checkUsed(ctx, tx.Queries, keys); used || err != nil { // Another node may have been quicker.
			return nil, err
		}
		url, err := furnish(ctx, tx, hooks, keys, hash)
		if err != nil {
			return nil, err
		}
		for _, name := range []string{OwnerPasswordFile, WebhookURLFile} { // These files may belong to another database, and be the only copies.
			path := filepath.Join(dataDir, name)
			if err := os.Rename(path, path+tx.Now.UTC().Format(".before-20060102T150405")); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
		// Before the commit, so that no crash leaves an owner whose password nobody has.
		if err := writeFile(dataDir, OwnerPasswordFile, password); err != nil {
			return nil, err
		}
		return &Welcome{password, url}, writeFile(dataDir, WebhookURLFile, url)
	})
}

// checkUsed reports whether the first start has been made, and fails if that was with other keys.
func checkUsed(ctx context.Context, q *db.Queries, keys Keys) (used bool, err error) {
	row, err := q.GetInstance(ctx)
	if postgres.IsNoRows(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, keys.Check(row.PepperFingerprint, row.MasterKeyFingerprint)
}

func furnish(ctx context.Context, tx *eventlog.Tx, hooks *incoming.Service, keys Keys, hash identity.PasswordHash) (secret.Text, error) {
	if _, err := identity.AddUser(ctx, tx, identity.NewUser{Handle: OwnerHandle, DisplayName: "Admin", Owner: true}, hash); err != nil {
		return "", err
	}
	space, err := chat.AddSpace(ctx, tx, "General")
	if err != nil {
		return "", err
	}
	channel, err := chat.AddChannel(ctx, tx, chat.NewChannel{Space: space.ID, Name: "alerts", Kind: db.ChannelKindText})
	if err != nil {
		return "", err
	}
	hook, err := hooks.Add(ctx, tx, incoming.NewWebhook{Name: "Webhook", Channel: authz.Target{SpaceID: space.ID, ChannelID: channel.ID}})
	if err != nil {
		return "", err
	}
	return hook.URL, tx.InsertInstance(ctx, keys.Pepper.Fingerprint(), keys.Master.Fingerprint(), channel.ID)
}
