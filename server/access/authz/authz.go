// Package authz decides who may do what: actors, grants as they add up, rules, and the version that
// lets every node decide on cached facts without ever committing on old ones.
package authz

import (
	"cmp"
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
)

// Authorizer decides on cached grants and audits its refusals.
type Authorizer struct {
	permissions *Cache[ids.ID, *Permissions]
	trail       *audit.Trail
}

// New returns an authorizer.
func New(queries *db.Queries, trail *audit.Trail) *Authorizer {
	load := func(ctx context.Context, subject ids.ID) (*Permissions, error) {
		return loadPermissions(ctx, queries, subject)
	}
	return &Authorizer{permissions: NewCache(load), trail: trail}
}

// Permissions returns what actor holds, to filter a list or to decide without an audit entry.
func (a *Authorizer) Permissions(ctx context.Context, actor Actor) (*Permissions, error) {
	if actor.Owner {
		return everything, nil
	}
	return a.permissions.Get(ctx, actor.Rights, actor.ID)
}

// Check returns why actor may not do what rule describes to target, and audits that.
func (a *Authorizer) Check(ctx context.Context, actor Actor, rule Rule, target Target) error {
	permissions, err := a.Permissions(ctx, actor)
	if err != nil {
		return err
	}
	refusal := permissions.Decide(actor, rule, target)
	if refusal == nil {
		return nil
	}
	return a.Audited(ctx, actor, rule.Action, target, refusal)
}

// Audited returns err, and audits it if it is a refusal. step_up_required does not count as one.
// Use cases with rules of their own call it once their transaction has ended.
func (a *Authorizer) Audited(ctx context.Context, actor Actor, action audit.Action, target Target, err error) error {
	if f := fault.From(err); f.Code == fault.Forbidden || f.Code == fault.NotFound {
		a.trail.Deny(ctx, audit.Denial{Actor: actor.ID, Action: action, Target: target.ID(), Reason: cmp.Or(f.Reason, fault.Reason(f.Code))})
	}
	return err
}
