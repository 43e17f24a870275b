package idempotency

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

var errTaken = errors.New("another request has claimed the key")

// Claim is the key of a request that is under way. It must commit with the request's change. A change that
// goes through [eventlog.Log.Write] has that done for it; a group commit uses [Claims].
type Claim struct {
	Principal ids.ID
	Key       string

	hash []byte
	ttl  time.Duration
}

type claimKey struct{}

func withClaim(ctx context.Context, c *Claim) context.Context {
	return eventlog.WithTxHook(context.WithValue(ctx, claimKey{}, c), c.commitWith)
}

// ClaimOf returns the claim of the request that ctx belongs to, or nil.
func ClaimOf(ctx context.Context) *Claim {
	c, _ := ctx.Value(claimKey{}).(*Claim)
	return c
}

func (c *Claim) commitWith(ctx context.Context, tx *eventlog.Tx) error {
	var claims Claims
	claims.Want(c)
	if err := claims.Load(ctx, tx.Queries); err != nil {
		return err
	}
	if err := claims.Check(c, tx.Now); err != nil {
		return err
	}
	claims.Take(c)
	return claims.Store(ctx, tx.Queries, tx.Now)
}

// Claims checks and stores the claims of one transaction, which holds the log's lock.
type Claims struct {
	principals []ids.ID
	keys       []string
	stored     []db.GetIdempotencyKeyExpiriesRow
	taken      []*Claim
}

// Want adds c to what [Claims.Load] looks for.
func (all *Claims) Want(c *Claim) {
	all.principals, all.keys = append(all.principals, c.Principal), append(all.keys, c.Key)
}

// Load reads which of the wanted keys are in use.
func (all *Claims) Load(ctx context.Context, q *db.Queries) (err error) {
	all.stored, err = q.GetIdempotencyKeyExpiries(ctx, all.principals, all.keys)
	return err
}

// Check fails if another request holds the key of c. [Keys.Once] then answers as that one did.
func (all *Claims) Check(c *Claim, now time.Time) error {
	if slices.ContainsFunc(all.stored, func(r db.GetIdempotencyKeyExpiriesRow) bool {
		return r.PrincipalID == c.Principal && r.Key == c.Key && r.ExpiresAt.After(now)
	}) {
		return errTaken
	}
	return nil
}

// Take adds c to what [Claims.Store] writes.
func (all *Claims) Take(c *Claim) { all.taken = append(all.taken, c) }

// Store writes the claims that were taken.
func (all *Claims) Store(ctx context.Context, q *db.Queries, now time.Time) error {
	if len(all.taken) == 0 {
		return nil
	}
	var p db.ClaimIdempotencyKeysParams
	for _, c := range all.taken {
		p.PrincipalIds, p.Keys = append(p.PrincipalIds, c.Principal), append(p.Keys, c.Key)
		p.RequestHashes, p.ExpiresAt = append(p.RequestHashes, c.hash), append(p.ExpiresAt, now.Add(c.ttl))
	}
	return q.ClaimIdempotencyKeys(ctx, p)
}
