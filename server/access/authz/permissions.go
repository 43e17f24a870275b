package authz

import (
	"context"
	"maps"
	"slices"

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
	// partly holds the spaces in which the principal has been granted a channel.
	partly map[ids.ID]bool
}

var everything = &Permissions{instance: Access{Trigger, true}}

func loadPermissions(ctx context.Context, q *db.Queries, subject ids.ID) (*Permissions, error) {
	grants, err := q.ListPermissions(ctx, subject)
	if err != nil {
		return nil, err
	}
	p := &Permissions{granted: make(map[ids.ID]Access, len(grants)), partly: map[ids.ID]bool{}}
	for _, g := range grants {
		access := Access{LevelOf(g.Level), g.Manage}
		switch {
		case !g.ChannelID.IsZero():
			p.granted[g.ChannelID], p.partly[g.SpaceID] = access, true
		case !g.SpaceID.IsZero():
			p.granted[g.SpaceID] = access
		default:
			p.instance = access
		}
	}
	return p, nil
}

// On returns the access to t. Grants flow downward, and the highest level wins.
func (p *Permissions) On(t Target) Access {
	return p.instance.plus(p.granted[t.SpaceID]).plus(p.granted[t.ChannelID])
}

// Sees reports whether t is visible to the principal. A space is if any of its channels is.
func (p *Permissions) Sees(t Target) bool {
	return t.SpaceID.IsZero() || p.On(t).Level >= Read || t.ChannelID.IsZero() && p.partly[t.SpaceID]
}

// ReadsAnyOf reports whether the principal can read t or anything within it.
func (p *Permissions) ReadsAnyOf(t Target) bool {
	if t.SpaceID.IsZero() {
		return p.ReadsEverything() || len(p.granted) > 0
	}
	return p.Sees(t)
}

// ReadsEverything reports whether the principal can read the whole instance.
func (p *Permissions) ReadsEverything() bool { return p.instance.Level >= Read }

// Granted returns the spaces and channels on which the principal holds a grant.
func (p *Permissions) Granted() []ids.ID { return slices.Collect(maps.Keys(p.granted)) }
