package delivery

import (
	"context"
	"slices"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/store/eventlog"
)

// entitlement decides which events a subscription gets, both when they are queued and before each attempt.
type entitlement struct {
	*subscription
	permissions *authz.Permissions
}

func (s *Sender) entitlementOf(ctx context.Context, rights authz.Version, sub *subscription) (entitlement, error) {
	permissions, err := s.Log.Authz.Permissions(ctx, authz.Actor{ID: sub.AppID, Rights: rights})
	return entitlement{sub, permissions}, err
}

// refusal returns why e is not for the subscription, or nothing if it is.
func (t entitlement) refusal(e *eventlog.Event) Failure {
	switch {
	case !slices.Contains(t.types, string(e.Type)),
		len(t.ChannelIds) > 0 && !slices.Contains(t.ChannelIds, e.ChannelID),
		e.Message != nil && e.ActorID == t.AppID && !t.IncludeOwn:
		return NotSubscribed
	case !t.hasScopes || !e.VisibleTo(t.AppID, t.permissions):
		return NotAuthorized
	}
	return ""
}
