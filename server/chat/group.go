package chat

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
)

// Group is the posts of one commit, which goes through three stages under the log's lock:
//
//	load   each [Participant] reads what it needs for all its posts
//	plan   each post is worked out in memory, by the [Planner] of each of its parts
//	store  each participant writes its rows, and then the [Plan] is written
//
// So a group takes one round trip, and one more for each participant that reads, however many posts it has.
type Group struct {
	Plan
	participants []Participant
}

// Part is what a domain adds to one post, to commit with it: a receipt, a key, a heartbeat, a run.
type Part interface {
	// Key names the stored state that the part both reads and changes, or is zero. Posts that share a key go
	// into different groups, so each finds what the one before has stored.
	Key() Key
	// Join tells the part's participant, which [ParticipantOf] finds, what to load. It is called once for each
	// attempt at a commit.
	Join(*Group, *Post) Planner
}

// Key is a value that its owner chose.
type Key struct{ Owner, Value ids.ID }

// Planner works out what a part does, after the loads and without touching the database. next plans the post's
// later parts and, last, a new message; a planner that does not call it decides the post by itself. Nothing
// is taken out of a plan again, so a planner may refuse a post only before it has added anything or called next.
type Planner func(next func() (Posted, error)) (Posted, error)

// Participant loads and stores for all the parts of one kind in a group. Both may be called with nothing to do.
type Participant interface {
	Load(context.Context, *db.Queries) error
	// Store must use only queries that return no rows, since they travel with the commit.
	Store(ctx context.Context, q *db.Queries, now time.Time) error
}

// ParticipantOf returns the group's participant of the type P, which starts as the zero value.
func ParticipantOf[P any, Pointer interface {
	*P
	Participant
}](g *Group) Pointer {
	for _, participant := range g.participants {
		if found, ok := participant.(Pointer); ok {
			return found
		}
	}
	added := Pointer(new(P))
	g.participants = append(g.participants, added)
	return added
}

// prepare loads and plans. It leaves in each item what its post comes to if the group commits.
func (g *Group) prepare(ctx context.Context, q *db.Queries, items []*item, now func() time.Time) error {
	planners := make([][]Planner, len(items))
	for i, it := range items {
		for _, part := range it.post.Parts {
			planners[i] = append(planners[i], part.Join(g, it.post))
		}
	}
	for _, participant := range g.participants {
		if err := participant.Load(ctx, q); err != nil {
			return err
		}
	}
	g.Plan = newPlan(now(), len(items))
	for i, it := range items {
		it.posted, it.err = g.planPost(it, planners[i])
	}
	return nil
}

func (g *Group) planPost(it *item, planners []Planner) (Posted, error) {
	if len(planners) == 0 {
		return g.create(it.post, it.messageID), nil
	}
	return planners[0](func() (Posted, error) { return g.planPost(it, planners[1:]) })
}

func (g *Group) store(ctx context.Context, q *db.Queries) error {
	for _, participant := range g.participants {
		if err := participant.Store(ctx, q, g.Now); err != nil {
			return err
		}
	}
	return g.Plan.store(ctx, q)
}

// wasCommitted looks for the messages of a group whose commit got no answer, and completes them if they are
// there. A group without messages is reported as not committed, which is safe: planning it again changes nothing.
func (g *Group) wasCommitted(ctx context.Context, q *db.Queries) (bool, error) {
	messageIDs := make([]ids.ID, len(g.messages))
	for i, m := range g.messages {
		messageIDs[i] = m.ID
	}
	seqs, err := q.GetThreadSeqs(ctx, messageIDs)
	for i, seq := range seqs {
		g.messages[i].ThreadSeq = seq
	}
	return len(seqs) > 0, err
}

// byKey indexes the rows that a participant has loaded.
func byKey[K comparable, Row any](rows []Row, key func(*Row) K) map[K]*Row {
	found := make(map[K]*Row, len(rows))
	for i := range rows {
		found[key(&rows[i])] = &rows[i]
	}
	return found
}
