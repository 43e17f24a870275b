package authz

import (
	"slices"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
)

// Actor is a principal as one credential presents it.
type Actor struct {
	ID          ids.ID
	Kind        db.PrincipalKind
	Handle      string
	DisplayName string
	Owner       bool

	// Scoped limits the actor to Scopes and keeps it from all administration. Apps always are.
	Scoped bool
	Scopes []Scope

	// TokenID is the session or API token, if the credential is one.
	TokenID ids.ID
	// ExpiresAt is when the credential ends, or zero.
	ExpiresAt time.Time
	// StepUpUntil is when the current step-up ends. It is zero without one.
	StepUpUntil time.Time

	// InMaintenance says that the instance is in maintenance. A use case that is open then only to take access
	// away must refuse any other change with [ErrMaintenance].
	InMaintenance bool

	// Rights is the version of the rights on which everything about this actor is decided.
	Rights Version
}

// ErrMaintenance refuses a write during maintenance.
var ErrMaintenance = &fault.Error{
	Code: fault.Maintenance, Detail: "An owner has paused all writes. Send the request again later.", RetryAfter: 30 * time.Second,
}

// System is Bothy acting on its own. It depends on no rights.
var System = Actor{
	ID: ids.Of("00000000-0000-7000-8000-000000000001"), Kind: db.PrincipalKindApp,
	Handle: "bothy", DisplayName: "Bothy", Owner: true,
}

// Scope is a kind of thing that an app or a token may do.
type Scope string

// Every scope.
const (
	MessagesRead    Scope = "messages:read"
	MessagesWrite   Scope = "messages:write"
	EventsSubscribe Scope = "events:subscribe"
)

// Within returns a, limited to those of its scopes that are among allowed.
func (a Actor) Within(allowed ...Scope) Actor {
	if a.Scoped {
		allowed = slices.DeleteFunc(slices.Clone(allowed), func(s Scope) bool { return !slices.Contains(a.Scopes, s) })
	}
	a.Scoped, a.Scopes = true, allowed
	return a
}
