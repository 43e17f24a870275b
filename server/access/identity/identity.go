// Package identity knows who is calling: principals, users with their passwords and TOTP secrets,
// sessions and API tokens.
package identity

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/ratelimit"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// The reasons of a 409.
const (
	HandleTaken    fault.Reason = "handle_taken"
	LastOwner      fault.Reason = "last_owner"
	TOTPNotPending fault.Reason = "totp_not_pending"
	Disabled       fault.Reason = "principal_disabled"
)

// Service holds the use cases of identity.
type Service struct {
	Log     *eventlog.Log
	Trail   *audit.Trail
	Limiter *ratelimit.Limiter
	Pepper  secret.Key

	SessionTTL   time.Duration
	StepUpMaxAge time.Duration
	// LastUsedGranularity is how far behind the last use of a token may be.
	LastUsedGranularity time.Duration
}

// AddPrincipal stores p under a new id.
func AddPrincipal(ctx context.Context, tx *eventlog.Tx, p db.Principal) (db.Principal, error) {
	added, err := tx.InsertPrincipal(ctx, db.InsertPrincipalParams{
		ID: ids.New(), Kind: p.Kind, Handle: p.Handle, DisplayName: p.DisplayName, Owner: p.Owner, CreatedAt: tx.Now,
	})
	if postgres.Violates(err, "principals_handle") {
		err = fault.Conflicting(HandleTaken, fmt.Sprintf("The handle %s is taken. Choose another.", p.Handle))
	}
	return added, err
}

// SavePrincipal stores the changes to p.
func SavePrincipal(ctx context.Context, tx *eventlog.Tx, p db.Principal) error {
	return tx.UpdatePrincipal(ctx, db.UpdatePrincipalParams{ID: p.ID, DisplayName: p.DisplayName, Owner: p.Owner, DisabledAt: p.DisabledAt})
}

// Retire disables an app or an agent for good, once its tokens and grants have been revoked.
func Retire(ctx context.Context, tx *eventlog.Tx, p db.Principal) error {
	p.DisabledAt = cmp.Or(p.DisabledAt, &tx.Now)
	return SavePrincipal(ctx, tx, p)
}

// Active returns a principal that can be given something: one that exists and is not disabled.
func Active(ctx context.Context, tx *eventlog.Tx, id ids.ID) (db.Principal, error) {
	p, err := postgres.Found(tx.GetPrincipal(ctx, id))
	switch {
	case id == authz.System.ID:
		err = fault.ErrNotFound
	case p.DisabledAt != nil:
		err = fault.Conflicting(Disabled, "This principal is disabled or uninstalled.")
	}
	return p, err
}

// LocatePrincipal is the [authz.Locator] of principals, each of which is its own holder.
func LocatePrincipal(_ context.Context, _ authz.Version, id ids.ID) (authz.Target, error) {
	return authz.Target{Holder: id}, nil
}
