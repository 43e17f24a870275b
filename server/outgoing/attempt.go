package outgoing

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"example.com/bothy/server/base/egress"
	"example.com/bothy/server/outgoing/sign"
	"example.com/bothy/server/store/eventlog"
)

// Attempt is one request to a receiver.
type Attempt struct {
	// Entry is its place in the history of its delivery, once it is there.
	Entry     int32
	StartedAt time.Time
	Duration  time.Duration
	// Status is zero if no answer came.
	Status  int32
	Failure Failure
	// Hint names the setting that would mend the failure, if there is one. It is not stored.
	Hint string

	retryAfter string
	// kid is the active key among those that signed.
	kid string
}

// target is a member made ready for sending.
type target struct {
	*member
	roster *roster
	// url is nil if refusal says why the address is no longer allowed.
	url     *url.URL
	refusal error
	host    string
	header  http.Header
	// hmac holds the keys of this generation and the one before.
	hmac [][]byte
	// closing ends an envelope.
	closing string
}

func (s *Service) target(r *roster, m *member) (*target, error) {
	t := &target{member: m, roster: r, host: hostOf(&m.WebhookSubscription), closing: `,"subscription_id":"` + m.ID.String() + `"}`}
	t.url, t.refusal = s.Hosts.Check(m.URL)
	t.hmac = [][]byte{sign.Derive(s.Master, m.ID, m.HMACGeneration), sign.Derive(s.Master, m.ID, m.HMACGeneration-1)}
	t.header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {s.UserAgent}}
	fixed, err := s.openHeaders(&m.WebhookSubscription)
	maps.Copy(t.header, fixed)
	return t, err
}

// signers returns the keys that sign at a time, and the active one's kid.
func (t *target) signers(now time.Time) (set sign.Set, kid string) {
	keys := published(t.roster.keys, now)
	for _, key := range keys {
		if key.State != KeyNext {
			set.Ed25519 = append(set.Ed25519, t.roster.private[key.Kid])
		}
	}
	if t.HMACEnabled {
		set.HMAC = t.hmac[:1]
		if t.HMACPreviousUntil != nil && now.Before(*t.HMACPreviousUntil) {
			set.HMAC = t.hmac
		}
	}
	return set, activeKid(keys)
}

// send signs an envelope, which still lacks its closing, and posts it. ctx holds the deadline.
func (s *Service) send(ctx context.Context, t *target, e *eventlog.Event, open []byte, replay bool) Attempt {
	ctx, span := s.Tracer.Start(ctx, "webhook.deliver", clientSpan...)
	a, began := Attempt{StartedAt: s.Log.Time()}, time.Now()

	id := e.ID.String()
	content := sign.AppendPrefix(make([]byte, 0, 64+len(open)+len(t.closing)), id, a.StartedAt)
	bodyAt := len(content)
	content = append(append(content, open...), t.closing...)
	var signers sign.Set
	signers, a.kid = t.signers(a.StartedAt)
	header := maps.Clone(t.header)
	values := []string{id, strconv.FormatInt(a.StartedAt.Unix(), 10), signers.Header(content), "true"}
	header["Webhook-Id"], header["Webhook-Timestamp"], header["Webhook-Signature"] = values[:1], values[1:2], values[2:3]
	if replay {
		header["Webhook-Replay"] = values[3:]
	}

	answer, err := egress.Answer{}, t.refusal
	if err == nil {
		answer, err = s.client.Post(ctx, t.url, header, content[bodyAt:])
	}
	a.Duration, a.Status, a.retryAfter = time.Since(began), int32(answer.Status), answer.RetryAfter
	a.Failure, a.Hint = classify(answer.Status, err)
	endSpan(span, t, a)
	return a
}
