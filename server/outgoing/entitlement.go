package outgoing

import (
	"context"
	"slices"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/store/eventlog"
)

// entitlement decides which events a member gets, both when they are queued and before each attempt.
type entitlement struct {
	*member
	permissions *authz.Permissions
}

func (s *Service) entitlement(ctx context.Context, rights authz.Version, m *member) (entitlement, error) {
	permissions, err := s.Log.Authz.Permissions(ctx, authz.Actor{ID: m.AppID, Rights: rights})
	return entitlement{m, permissions}, err
}

// refusal returns why e is not for the member, or nothing if it is.
func (t entitlement) refusal(e *eventlog.Event) Failure {
	switch {
	case !slices.Contains(t.types, string(e.Type)),
		len(t.ChannelIds) > 0 && !slices.Contains(t.ChannelIds, e.ChannelID),
		e.Message != nil && e.ActorID == t.AppID && !t.IncludeOwn:
		return NotSubscribed
	case !t.scoped || !e.VisibleTo(t.AppID, t.permissions):
		return NotAuthorized
	}
	return ""
}
