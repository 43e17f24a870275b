package authz

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
)

// The reasons of a 403.
const (
	LevelInsufficient     fault.Reason = "level_insufficient"
	CapabilityMissing     fault.Reason = "capability_missing"
	ScopeMissing          fault.Reason = "scope_missing"
	OwnerOnly             fault.Reason = "owner_only"
	SubjectKindNotAllowed fault.Reason = "subject_kind_not_allowed"
	ChannelReadOnly       fault.Reason = "channel_read_only"
	ChannelArchived       fault.Reason = "channel_archived"
)

// Need is what a [Rule] asks an actor to hold on a target.
type Need int8

// The needs. The zero value is met by nobody.
const (
	NeedPrincipal Need = iota + 1
	NeedRead
	NeedWrite
	// The rest is administration, which a scoped actor never may do.
	NeedUser
	NeedSelf
	NeedManage
	NeedOwner
)

// Rule is what an action asks of its actor.
type Rule struct {
	Action audit.Action
	Need   Need
	Scopes []Scope
	// Kind is the only kind of principal that may act, if it is set.
	Kind   db.PrincipalKind
	StepUp bool
	// InArchive allows the action in an archived channel.
	InArchive bool
}

// Target is where something lies, as far as rights care. The zero Target is the instance.
type Target struct {
	SpaceID, ChannelID ids.ID
	Archived, ReadOnly bool
	// Holder is the principal that the target belongs to, for [NeedSelf].
	Holder ids.ID
	// Private hides the target from all but its holder and the owners.
	Private bool
}

// ID names the target in the audit log.
func (t Target) ID() ids.ID { return cmp.Or(t.ChannelID, t.SpaceID, t.Holder) }

// Locator finds the [Target] of one kind of id, or fails with [fault.ErrNotFound].
type Locator func(context.Context, Version, ids.ID) (Target, error)

// Decide returns why a may not do what r describes to t, or nil if it may.
func (p *Permissions) Decide(a Actor, r Rule, t Target) *fault.Error {
	foreign := t.Holder != a.ID && !a.Owner
	if !p.Sees(t) || t.Private && foreign {
		return fault.ErrNotFound
	}
	if r.Kind != "" && a.Kind != r.Kind || r.Need == NeedUser && a.Kind != db.PrincipalKindUser {
		return fault.Forbid(SubjectKindNotAllowed, fmt.Sprintf("This is not for a principal of the kind %s.", a.Kind))
	}

	access := p.On(t)
	switch {
	case r.Need == 0, r.Need == NeedOwner && !a.Owner, r.Need == NeedSelf && foreign:
		return fault.Forbid(OwnerOnly, "Only an owner may do this.")
	case r.Need == NeedManage && !access.Manage:
		return fault.Forbid(CapabilityMissing, "This needs a grant with the capability manage.")
	case r.Need == NeedWrite && access.Level < Write:
		return fault.Forbid(LevelInsufficient, "This needs a grant of the level write.")
	case a.Scoped && r.Need >= NeedUser:
		return fault.Forbid(ScopeMissing, "No scope allows this. Use a session, or a user's token without scopes.")
	}
	for _, scope := range r.Scopes {
		if a.Scoped && !slices.Contains(a.Scopes, scope) {
			return fault.Forbid(ScopeMissing, fmt.Sprintf("This needs the scope %s, in the token and in the app's installation.", scope))
		}
	}

	switch {
	case t.Archived && !r.InArchive:
		return fault.Forbid(ChannelArchived, "The channel is archived and can only be read.")
	case t.ReadOnly && r.Need == NeedWrite && !access.Manage:
		return fault.Forbid(ChannelReadOnly, "The channel is read-only. Only those who manage it may write.")
	case r.StepUp && a.StepUpUntil.IsZero():
		return fault.New(fault.StepUpRequired,
			"Repeat your password at POST /api/v1/sessions/current/step-up. API tokens cannot step up; sign in instead.")
	}
	return nil
}
