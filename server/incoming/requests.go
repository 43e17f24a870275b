package incoming

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/incoming/format"
)

const (
	// requestsKept is how many refused and ignored requests are listed per webhook.
	requestsKept = 100
	whyMaxChars  = 600
	// floodEvery is how often a refusal is noted that no rate limit bounds: a flood must not reach the database.
	floodEvery = 10 * time.Second

	ignored fault.Code = "ignored"
)

// Refusal is why a request that carried a webhook's token posted nothing.
type Refusal struct {
	Status int
	Format format.Name
	Code   fault.Code
	Why    string
}

// Refused lists a refusal among the requests of the sender's webhook.
func (s *Service) Refused(ctx context.Context, sender *Sender, r Refusal) {
	if err := listRequest(ctx, s.Log.DB.Queries, sender.Webhook(), r, s.Log.Time()); err != nil {
		s.Log.Logger.WarnContext(ctx, "refused request not noted", "bothy.webhook.id", sender.Webhook(), "error", err)
	}
}

// Throttled returns the sender of a request that was refused before its token was checked, if this node
// knows the token and the refusal is worth listing. It does not touch the database.
func (s *Service) Throttled(c Credential) *Sender {
	if h, known := s.verified.Peek(c); known && due(&h.throttledAt, s.Log.Now(), floodEvery) {
		return &Sender{hook: h}
	}
	return nil
}

// noteOutdated lists a sender that has missed a rotation.
func (s *Service) noteOutdated(ctx context.Context, sender *Sender) {
	if due(&sender.hook.outdatedAt, s.Log.Now(), floodEvery) {
		s.Refused(ctx, sender, Refusal{
			Status: fault.NotFound.Status(), Code: fault.NotFound, Why: "This URL is from before the last rotation, and its overlap has ended.",
		})
	}
}

func listRequest(ctx context.Context, q *db.Queries, webhook ids.ID, r Refusal, now time.Time) error {
	return q.InsertIncomingRequest(ctx, db.InsertIncomingRequestParams{
		WebhookID: webhook, ID: ids.New(), ReceivedAt: now, Keep: requestsKept,
		Status: int32(r.Status), Format: string(r.Format), Code: string(r.Code), Error: markdown.Clip(markdown.OneLine(r.Why), whyMaxChars),
	})
}

// ignoredEvent is the [chat.Part] that lists an event in place of posting it. It goes through the group commit so
// that a sender whose token was revoked on another node is not told 204.
type ignoredEvent struct {
	webhook ids.ID
	Refusal
}

func (ignoredEvent) Key() chat.Key { return chat.Key{} }

func (e ignoredEvent) Join(g *chat.Group, _ *chat.Post) chat.Planner {
	all := chat.ParticipantOf[ignoredEvents](g)
	return func(func() (chat.Posted, error)) (chat.Posted, error) {
		*all = append(*all, e)
		return chat.Posted{Outcome: chat.Dropped}, nil
	}
}

// ignoredEvents is the [chat.Participant] of [ignoredEvent].
type ignoredEvents []ignoredEvent

func (*ignoredEvents) Load(context.Context, *db.Queries) error { return nil }

func (all *ignoredEvents) Store(ctx context.Context, q *db.Queries, now time.Time) error {
	for _, e := range *all {
		if err := listRequest(ctx, q, e.webhook, e.Refusal, now); err != nil {
			return err
		}
	}
	return nil
}

// Requests lists the latest refused and ignored requests of a webhook, newest first.
func (s *Service) Requests(ctx context.Context, webhook, before ids.ID, limit int32) ([]db.IncomingRequest, error) {
	return s.Log.DB.ListIncomingRequests(ctx, webhook, before, limit)
}
