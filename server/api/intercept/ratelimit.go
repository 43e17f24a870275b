package intercept

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ratelimit"
)

// throttle draws on the bucket of the principal, or without one on that of the client's address.
func (c *Chain) throttle(ctx context.Context, call *Call, next next) error {
	bucket := call.Actor.ID.String()
	if call.Actor.ID.IsZero() {
		bucket = ratelimit.IPKey(call.ClientIP)
	}
	if err := c.charge(ctx, call, bucket); err != nil {
		return err
	}
	return next(ctx, call)
}

// throttleSender refuses a post if its webhook's bucket is empty. It draws on the bucket only for a token that this
// node knows to be right, and [Chain.authenticateSender] does for any other once it has checked it. Drawing first
// and refunding would let enough wrong tokens at once use up the real sender's allowance.
func (c *Chain) throttleSender(ctx context.Context, call *Call, next next) (err error) {
	call.credential = c.Incoming.Credential(credentialOf(call))
	bucket, class := call.credential.Webhook.String(), call.method.rate
	switch {
	case call.charged:
	case c.Incoming.IsKnown(call.rights, call.credential):
		err = c.charge(ctx, call, bucket)
	default:
		err = c.answer(ctx, call, class, c.Limiter.Peek(ctx, class, bucket))
	}
	if err != nil {
		return err
	}
	return next(ctx, call)
}

// charge draws on a bucket, once per call.
func (c *Chain) charge(ctx context.Context, call *Call, bucket string) error {
	if call.charged {
		return nil
	}
	call.charged = true
	return c.answer(ctx, call, call.method.rate, c.Limiter.Take(ctx, call.method.rate, bucket))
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
