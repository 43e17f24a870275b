package intercept

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ratelimit"
)

// throttle draws on the bucket of the webhook, else of the principal, else of the client's address.
func (c *Chain) throttle(ctx context.Context, call *Call, next next) error {
	if !call.throttled {
		call.throttled = true
		if err := c.answer(ctx, call, call.method.rate, c.Limiter.Take(ctx, call.method.rate, bucketOf(call))); err != nil {
			return err
		}
	}
	return next(ctx, call)
}

func bucketOf(call *Call) string {
	switch {
	case call.method.isHook():
		webhook, _ := hookCredential(call)
		return webhook.String()
	case call.Actor.ID.IsZero():
		return ratelimit.IPKey(call.ClientIP)
	}
	return call.Actor.ID.String()
}

// failedCredential charges a wrong token to the client's address, and returns refusal unless that has
// had too many. Right tokens never get here, so a neighbour behind the same proxy cannot hold them up.
func (c *Chain) failedCredential(ctx context.Context, call *Call, refusal error) error {
	if d := c.Limiter.Take(ctx, ratelimit.PublicAuth, ratelimit.IPKey(call.ClientIP)); !d.Allowed {
		return c.answer(ctx, call, ratelimit.PublicAuth, d)
	}
	return refusal
}

// answer tells the caller of a decision, and returns an error if that was a refusal.
func (c *Chain) answer(ctx context.Context, call *Call, class ratelimit.Class, d ratelimit.Decision) error {
	call.Reply["Ratelimit-Policy"], call.Reply["Ratelimit"] = []string{d.PolicyHeader()}, []string{d.StateHeader()}
	if d.Allowed {
		return nil
	}
	c.metrics.throttled.Add(ctx, 1, metric.WithAttributes(attribute.String("bothy.ratelimit.class", string(class))))
	return &fault.Error{
		Code: fault.RateLimited, RetryAfter: d.RetryAfter,
		Detail: fmt.Sprintf("Slow down, or raise ratelimit.%s.per_minute and .burst.", class),
	}
}
