package chat

import (
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/idempotency"
)

// claim is the [Part] that commits the Idempotency-Key of an API call along with its post.
type claim struct{ *idempotency.Claim }

func (c claim) Key() Key { return Key{c.Principal, ids.Derive("idempotency " + c.Claim.Key)} }

func (c claim) Join(g *Group, _ *Post) Planner {
	all := ParticipantOf[claims](g)
	all.Want(c.Claim)
	return func(next func() (Posted, error)) (Posted, error) {
		if err := all.Check(c.Claim, g.Now); err != nil {
			return Posted{}, err
		}
		posted, err := next()
		if err == nil {
			all.Take(c.Claim)
		}
		return posted, err
	}
}

// claims is the [Participant] of [claim].
type claims = idempotency.Claims
