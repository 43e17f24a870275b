package authz

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
)

// Level is how much a grant allows. Each level includes those below it.
type Level int8

// The levels, in rising order.
const (
	NoLevel Level = iota
	Read
	Write
	Trigger
)

var levelNames = [...]db.GrantLevel{Read: db.GrantLevelRead, Write: db.GrantLevelWrite, Trigger: db.GrantLevelTrigger}

// LevelOf returns the level with the given name.
func LevelOf(name db.GrantLevel) Level {
	for level, n := range levelNames {
		if n == name {
			return Level(level)
		}
	}
	return NoLevel
}

// Name returns the level as it is stored and shown.
func (l Level) Name() db.GrantLevel { return levelNames[l] }

// Access is what a principal holds on one target.
type Access struct {
	Level  Level
	Manage bool
}

func (a Access) plus(b Access) Access {
	return Access{max(a.Level, b.Level), a.Manage || b.Manage}
}

// Permissions is everything that one principal has been granted.
type Permissions struct {
	instance Access
	// granted is keyed by the id of a space or a channel.
	granted map[ids.ID]Access
	// entered holds the spaces in which the principal has a channel.
	entered map[ids.ID]bool
}

var everything = &Permissions{instance: Access{Trigger, true}}

func loadPermissions(ctx context.Context, q *db.Queries, subject ids.ID) (*Permissions, error) {
	grants, err := q.ListPermissions(ctx, subject)
	if err != nil {
		return nil, err
	}
	h := &Permissions{granted: make(map[ids.ID]Access, len(grants)), entered: map[ids.ID]bool{}}
	for _, g := range grants {
		access := Access{LevelOf(g.Level), g.Manage}
		switch {
		case !g.ChannelID.IsZero():
			h.granted[g.ChannelID], h.entered[g.SpaceID] = access, true
		case !g.SpaceID.IsZero():
			h.granted[g.SpaceID] = access
		default:
			h.instance = access
		}
	}
	return h, nil
}

// On returns the access to t. Grants flow downward, and the highest level wins.
func (h *Permissions) On(t Target) Access {
	return h.instance.plus(h.granted[t.SpaceID]).plus(h.granted[t.ChannelID])
}

// Sees reports whether t exists for the principal. A space does as soon as one of its channels does.
func (h *Permissions) Sees(t Target) bool {
	return t.SpaceID.IsZero() || h.On(t).Level >= Read || t.ChannelID.IsZero() && h.entered[t.SpaceID]
}
