package delivery

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"example.com/bothy/gen/db"
)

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
	// failures is the subscription's count of consecutive failures.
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
