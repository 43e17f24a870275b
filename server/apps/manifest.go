package apps

import (
	"fmt"
	"slices"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
)

// The field codes of scopes and event types.
const (
	NotSubscribable fault.FieldCode = "not_subscribable"
	NotGranted      fault.FieldCode = "not_granted"
	NotInManifest   fault.FieldCode = "not_in_manifest"
)

// EventScopes are the scopes that every subscribable event needs.
var EventScopes = []authz.Scope{authz.EventsSubscribe, authz.MessagesRead}

// Manifest is what an app says about itself and asks for. It is stored as JSON.
type Manifest struct {
	Slug           string           `json:"slug"`
	Name           string           `json:"name"`
	Description    string           `json:"description,omitempty"`
	Version        string           `json:"version,omitempty"`
	RequiredScopes []authz.Scope    `json:"required_scopes,omitempty"`
	OptionalScopes []authz.Scope    `json:"optional_scopes,omitempty"`
	Events         []eventtype.Type `json:"events,omitempty"`
	// EventsURL is where the app wants its events sent, if anywhere.
	EventsURL string `json:"events_url,omitempty"`
}

// Consent is how much of a manifest an owner has agreed to.
type Consent struct {
	Scopes []authz.Scope
	Events []eventtype.Type
}

func (c Consent) allowsEvents() bool { return isSubset(EventScopes, c.Scopes) }

// CheckSubscribable refuses the first of types, the list at pointer, that no app can be sent.
func CheckSubscribable(pointer string, types []eventtype.Type) error {
	return within(pointer, types, eventtype.Subscribable, NotSubscribable, fmt.Sprintf("Apps can subscribe to %v.", eventtype.Subscribable))
}

// check refuses a consent that goes beyond the manifest, or whose events lack their scopes.
func (m Manifest) check(c Consent) error {
	if err := within("/granted_scopes", c.Scopes, slices.Concat(m.RequiredScopes, m.OptionalScopes),
		NotInManifest, "The manifest does not ask for this scope."); err != nil {
		return err
	}
	if err := CheckSubscribable("/event_subscriptions", c.Events); err != nil {
		return err
	}
	if err := within("/event_subscriptions", c.Events, m.Events, NotInManifest, "The manifest does not ask for this event."); err != nil {
		return err
	}
	if len(c.Events) > 0 && !c.allowsEvents() {
		return fault.At("/event_subscriptions/0", NotGranted, fmt.Sprintf("Events need the scopes %v.", EventScopes))
	}
	return nil
}

// within refuses the first item of the list at pointer that is not among allowed.
func within[T comparable](pointer string, list, allowed []T, code fault.FieldCode, detail string) error {
	if i := slices.IndexFunc(list, func(item T) bool { return !slices.Contains(allowed, item) }); i >= 0 {
		return fault.At(fmt.Sprintf("%s/%d", pointer, i), code, detail)
	}
	return nil
}
