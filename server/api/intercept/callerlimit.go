package intercept

import (
	"context"
	"runtime"

	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/admission"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ratelimit"
)

var errBacklogged = fault.Busy("Earlier answers to your address have not been read yet. Read them, then try again.", nil)

// callerLimiters limits how many costly RPCs one caller runs at once.
type callerLimiters struct {
	// signIns is keyed by client address. Passwords are hashed one at a time, so a flood from one address
	// delays another address by at most one hash.
	signIns admission.CallerLimiter
	// pages is keyed by principal, and covers the lists that hold message text.
	pages admission.CallerLimiter
	// These can be all processor time. The scheduler shares that by goroutine, so one caller with hundreds of them
	// would slow everyone. parses is keyed by webhook, and the others by principal.
	previews, longMessages, parses admission.CallerLimiter
}

func newCallerLimiters() *callerLimiters {
	return &callerLimiters{
		signIns:      admission.CallerLimiter{Concurrency: 1, Capacity: 64},
		pages:        admission.CallerLimiter{Concurrency: 4, Capacity: 256},
		previews:     admission.CallerLimiter{Concurrency: 1, Capacity: 16},
		parses:       admission.CallerLimiter{Concurrency: max(1, runtime.GOMAXPROCS(0)/2), Capacity: 4096},
		longMessages: admission.CallerLimiter{Concurrency: 1, Capacity: 512},
	}
}

func (c *Chain) limitCaller(ctx context.Context, call *Call, next next) error {
	switch call.request.(type) {
	case *bothyv1.CreateSessionRequest:
		return c.callers.signIns.Do(ctx, ratelimit.IPKey(call.ClientIP), func() error { return next(ctx, call) })
	case *bothyv1.ListMessagesRequest, *bothyv1.ListEventsRequest:
		return c.callers.pages.Do(ctx, call.Actor.ID.String(), func() error { return servePage(ctx, call, next) })
	case *bothyv1.CreateMessageRequest, *bothyv1.UpdateMessageRequest, *bothyv1.CreateThreadRequest:
		if sizeOf(call.request) > cheapBody {
			return c.callers.longMessages.Do(ctx, call.Actor.ID.String(), func() error { return next(ctx, call) })
		}
	case *bothyv1.PreviewIncomingWebhookRequest:
		return c.callers.previews.Do(ctx, call.Actor.ID.String(), func() error { return next(ctx, call) })
	}
	return next(ctx, call)
}

// servePage counts a page against its client's address until the client has read it.
func servePage(ctx context.Context, call *Call, next next) error {
	client := admission.From(ctx)
	if client.Backlogged() {
		return errBacklogged
	}
	err := next(ctx, call)
	if err == nil {
		client.AddUnsent(proto.Size(call.response))
	}
	return err
}
