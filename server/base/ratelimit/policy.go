package ratelimit

import (
	"fmt"
	"strconv"
	"time"
)

// policy is the arithmetic of one class.
type policy struct {
	class Class
	// interval is the time in which one token returns, capacity that in which all do.
	interval, capacity  time.Duration
	header, statePrefix string
}

func newPolicy(class Class, limit Limit) *policy {
	// A bucket that would take longer than this to fill is cut down, so that no sum overflows.
	const longest = 50 * 365 * 24 * time.Hour
	interval := max(time.Minute/time.Duration(limit.PerMinute), 1)
	return &policy{
		class:       class,
		interval:    interval,
		capacity:    interval * min(time.Duration(limit.Burst), longest/interval),
		header:      fmt.Sprintf("%q;q=%d;w=60", class, limit.PerMinute),
		statePrefix: fmt.Sprintf("%q;r=", class),
	}
}

// charge returns the debt after a request of that cost. One that is refused costs nothing.
func (p *policy) charge(debt, cost time.Duration) time.Duration {
	if debt+cost > p.capacity {
		return debt
	}
	return max(debt+cost, 0)
}

// decide describes a request of that cost, which met that debt.
func (p *policy) decide(debt, cost time.Duration) Decision {
	if wait := debt + p.interval - p.capacity; wait > 0 {
		return Decision{RetryAfter: wait, reset: wait, policy: p}
	}
	debt = p.charge(debt, cost)
	return Decision{Allowed: true, Remaining: int((p.capacity - debt) / p.interval), reset: debt, policy: p}
}

// Decision is the verdict on one request.
type Decision struct {
	Allowed bool
	// Remaining counts the tokens left.
	Remaining int
	// RetryAfter is the exact time until the next token, if the request was refused. Round it up.
	RetryAfter time.Duration

	reset  time.Duration
	policy *policy
}

// PolicyHeader is the value of RateLimit-Policy, or empty for a class without a limit.
func (d Decision) PolicyHeader() string {
	if d.policy == nil {
		return ""
	}
	return d.policy.header
}

// StateHeader is the value of RateLimit, or empty for a class without a limit. Its t counts the
// seconds until the bucket is full or, after a refusal, until a retry can succeed.
func (d Decision) StateHeader() string {
	if d.policy == nil {
		return ""
	}
	header := append(make([]byte, 0, 64), d.policy.statePrefix...)
	header = append(strconv.AppendInt(header, int64(d.Remaining), 10), ";t="...)
	return string(strconv.AppendInt(header, int64((d.reset+time.Second-1)/time.Second), 10))
}
