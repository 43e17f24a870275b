// Package intercept is the chain of checks that every call passes, whether it came over REST or gRPC,
// unary or streaming. An RPC's credential chooses one of two lists of steps.
// What a step demands of an RPC is declared in the RPC's policy option.
package intercept

import (
	"context"
	"slices"
	"time"

	"buf.build/go/protovalidate"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/ratelimit"
	"example.com/bothy/server/incoming"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/ops/telemetry"
	"example.com/bothy/server/store/idempotency"
)

// apiSteps is the chain for calls with a session, an API token or no credential, outermost first.
func (c *Chain) apiSteps() []step {
	return []step{
		// First, so that every answer is logged, timed and traced as the caller saw it.
		{"telemetry", c.observe},
		// Below here errors are faults with hidden causes; above, only their public part.
		{"errors", c.translate},
		// Serves a stream once the steps below have returned, so that an idle one holds little stack and no timeout.
		{"stream", serveStream},
		// Outside of the next step, so that running the call again does not hash a password again.
		{"hash memo", rememberHashes},
		// Runs all below it again when the rights have changed meanwhile.
		{"rights", c.onCurrentRights},
		{"token", c.authenticate},
		// After the token, which names the bucket.
		{"rate limit", c.throttle},
		{"maintenance", c.refuseInMaintenance},
		{"body", c.loadBody(c.BodyLimit)},
		// Before authorize, which takes its target from the request.
		{"validation", c.validate},
		{"authorize", c.authorize},
		// After authorize, so that a call that would be refused holds no place in a queue.
		{"caller limit", c.limitCaller},
		// Last, so that a replay goes only to a caller who is still authorized.
		{"idempotency", c.once},
	}
}

// webhookSteps is the chain for posts with the token of an incoming webhook, outermost first.
func (c *Chain) webhookSteps() []step {
	return []step{
		{"telemetry", c.observe},
		{"errors", c.translate},
		// Outside of the next step, so that only the final refusal of a post is listed.
		{"refusal list", c.listRefusal},
		{"rights", c.onCurrentRights},
		// Before the token, so that a webhook over its limit costs no look-up.
		{"rate limit", c.throttleSender},
		// Before the body, so that a stranger learns nothing of limits and formats and costs no memory.
		{"token", c.authenticateSender},
		{"maintenance", c.refuseInMaintenance},
		{"body", c.loadBody(c.HookBodyLimit)},
		{"parse", c.parsePost},
		{"authorize", c.authorizeSender},
	}
}

type (
	next func(context.Context, *Call) error
	step struct {
		name string
		run  func(context.Context, *Call, next) error
	}
)

// Options holds what the steps stand on.
type Options struct {
	Telemetry   *telemetry.Telemetry
	Rights      *authz.VersionTracker
	Identity    *identity.Service
	Limiter     *ratelimit.Limiter
	Incoming    *incoming.Service
	Maintenance *instance.Maintenance
	Authz       *authz.Authorizer
	Idempotency *idempotency.Keys
	// Locators finds the target of a policy by the name of its request field.
	Locators map[string]authz.Locator

	BodyLimit, HookBodyLimit call.Limit
	// Timeout bounds the server's own work on a call. Reading a body and streaming do not count.
	Timeout time.Duration
	// Draining ends when the server starts to shut down, which ends the streams.
	Draining context.Context
}

// Chain checks the calls of every service in the API.
type Chain struct {
	Options
	methods   map[string]*method
	validator protovalidate.Validator
	metrics   metrics
	callers   *callerLimiters
}

// New returns the chain. It fails if any RPC of the API lacks a complete policy.
func New(opts Options) (*Chain, error) {
	c := &Chain{Options: opts, callers: newCallerLimiters()}
	var err error
	if c.methods, err = loadMethods(opts.Locators); err != nil {
		return nil, err
	}
	if c.validator, err = protovalidate.New(); err != nil {
		return nil, err
	}
	if c.metrics, err = newMetrics(opts.Telemetry.Meter); err != nil {
		return nil, err
	}
	api, webhook := compose(c.apiSteps()), compose(c.webhookSteps())
	for _, m := range c.methods {
		if m.run = api; m.credential == bothyv1.Credential_CREDENTIAL_WEBHOOK {
			m.run = webhook
		}
	}
	return c, nil
}

// compose returns the steps as one function that ends in the handler.
func compose(steps []step) next {
	run := handle
	for _, s := range slices.Backward(steps) {
		below := run
		run = func(ctx context.Context, call *Call) error { return s.run(ctx, call, below) }
	}
	return run
}
