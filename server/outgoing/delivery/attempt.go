package delivery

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
	// Entry numbers it within the history of its delivery. It is zero until it is recorded.
	Entry     int32
	StartedAt time.Time
	Duration  time.Duration
	// Status is zero if no answer came.
	Status  int32
	Failure Failure
	// Hint names the setting that would fix the failure, if there is one. It is not stored.
	Hint string

	retryAfter string
	// kid is the active key among those that signed.
	kid string
}

// target is a subscription with everything that its attempts share worked out.
type target struct {
	*subscription
	keys *sign.Keyring
	// url is nil if refusal says why the address is no longer allowed.
	url     *url.URL
	refusal error
	host    string
	header  http.Header
	// hmac holds the keys of this generation and the one before.
	hmac [][]byte
	// envelopeSuffix adds the subscription's id to what [Sender.envelopePrefix] returns.
	envelopeSuffix string
}

func (s *Sender) newTarget(subs *subscriptionSet, sub *subscription) (*target, error) {
	fixed, err := openHeaders(s.Master, sub.ID, sub.Headers)
	if err != nil {
		return nil, err
	}
	t := &target{subscription: sub, keys: subs.keys, host: egress.HostOf(sub.URL), envelopeSuffix: `,"subscription_id":"` + sub.ID.String() + `"}`}
	t.url, t.refusal = s.Hosts.Check(sub.URL)
	t.hmac = [][]byte{sign.Derive(s.Master, sub.ID, sub.HMACGeneration), sign.Derive(s.Master, sub.ID, sub.HMACGeneration-1)}
	t.header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {s.UserAgent}}
	maps.Copy(t.header, fixed)
	return t, nil
}

// signers returns the keys that sign at a time, and the id of the active one.
func (t *target) signers(now time.Time) (set sign.Set, kid string) {
	set.Ed25519, kid = t.keys.Signers(now)
	if t.HMACEnabled {
		set.HMAC = t.hmac[:1]
		if t.HMACPreviousUntil != nil && now.Before(*t.HMACPreviousUntil) {
			set.HMAC = t.hmac
		}
	}
	return set, kid
}

// send completes an envelope, signs it and posts it. ctx holds the deadline.
func (s *Sender) send(ctx context.Context, t *target, e *eventlog.Event, envelopePrefix []byte, replay bool) Attempt {
	ctx, span := s.Tracer.Start(ctx, "webhook.deliver", clientSpan...)
	a, began := Attempt{StartedAt: s.Log.Time()}, time.Now()

	// The body is the tail of the signed content, and the header values share one array, to save allocations.
	id := e.ID.String()
	content := sign.AppendPrefix(make([]byte, 0, 64+len(envelopePrefix)+len(t.envelopeSuffix)), id, a.StartedAt)
	bodyAt := len(content)
	content = append(append(content, envelopePrefix...), t.envelopeSuffix...)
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
