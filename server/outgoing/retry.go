package outgoing

import (
	"context"
	"crypto/x509"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/outgoing/egress"
)

// Failure is the class of what kept a delivery from succeeding. It is empty on success.
type Failure string

// The failures of an attempt.
const (
	Timeout          Failure = "timeout"
	ConnectionFailed Failure = "connection_failed"
	TLSFailed        Failure = "tls_failed"
	AddressBlocked   Failure = "address_blocked"
	HostNotAllowed   Failure = "host_not_allowed"
	HTTPStatus       Failure = "http_status"
	Throttled        Failure = "throttled"
	Gone             Failure = "gone"
)

// The reasons to end a delivery without an attempt.
const (
	NotAuthorized Failure = "not_authorized"
	NotSubscribed Failure = "not_subscribed"
	EventExpired  Failure = "event_expired"
	Skipped       Failure = "skipped"
)

// classify returns the failure of an exchange, and how to mend it where Bothy's own settings are the cause.
func classify(status int, err error) (failure Failure, hint string) {
	if refusal, ok := errors.AsType[*egress.HostError](err); ok {
		return HostNotAllowed, refusal.Error()
	}
	if refusal, ok := errors.AsType[*egress.BlockedError](err); ok {
		return AddressBlocked, refusal.Error()
	}
	network, _ := errors.AsType[net.Error](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), network != nil && network.Timeout():
		return Timeout, ""
	case unknownAuthority:
		return TLSFailed, "the certificate is from an unknown authority; name that in egress.ca_file"
	case errors.Is(err, egress.ErrTLS):
		return TLSFailed, ""
	case err != nil:
		return ConnectionFailed, ""
	case status/100 == 2:
		return "", ""
	}
	switch status {
	case http.StatusGone:
		return Gone, ""
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return Throttled, ""
	}
	return HTTPStatus, ""
}

// Retry says when a delivery is tried again, and when Bothy gives up.
type Retry struct {
	Base, Cap, MaxAge time.Duration
	MaxFailures       int
	// Jitter returns a duration from zero to below its argument. Nil means a uniform draw.
	Jitter func(time.Duration) time.Duration
}

// verdict is what follows from an attempt.
type verdict struct {
	status db.DeliveryStatus
	// failures is the subscription's count of failures in a row.
	failures int32
	// due is the time of the next attempt, or zero for at once.
	due time.Time
	// halt is set if the subscription is to be disabled.
	halt Cause
}

// decide judges the n-th attempt of a delivery that was queued at created, after so many failures.
func (r Retry) decide(a Attempt, n, failures int32, created, now time.Time) verdict {
	switch a.Failure {
	case "":
		return verdict{status: db.DeliveryStatusSucceeded}
	case Gone:
		return verdict{status: db.DeliveryStatusFailed, failures: failures + 1, halt: CauseGone}
	case Throttled: // The receiver is there and asks for time.
	default:
		failures++
	}
	deadline := created.Add(r.MaxAge)
	if !now.Before(deadline) {
		return verdict{status: db.DeliveryStatusDead, failures: failures, halt: CauseMaxAge}
	}
	wait := r.backoff(n)
	if a.Failure == Throttled {
		wait = max(wait, retryAfter(a.retryAfter, now))
	}
	v := verdict{status: db.DeliveryStatusPending, failures: failures, due: now.Add(min(wait, deadline.Sub(now)))}
	if a.Failure != Throttled && int(failures) >= r.MaxFailures {
		v.halt = CauseMaxFailures
	}
	return v
}

// backoff draws the wait after the n-th attempt, from Base up to a ceiling that doubles until it is Cap.
func (r Retry) backoff(n int32) time.Duration {
	ceiling := r.Cap
	if r.Base <= r.Cap>>(n-1) {
		ceiling = r.Base << (n - 1)
	}
	jitter := r.Jitter
	if jitter == nil {
		jitter = rand.N[time.Duration]
	}
	return r.Base + jitter(ceiling-r.Base+1)
}

// retryAfter returns the wait that a Retry-After header asks for, or zero if it is not valid.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}
