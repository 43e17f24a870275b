package intercept

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

// promptBody is how soon a body must have arrived for its call to go on without a fresh timeout.
const promptBody = 10 * time.Millisecond

// loadBody returns the step that reads an HTTP body into the request. gRPC has done that before the chain began,
// and is held to the same limit.
func (c *Chain) loadBody(limit call.Limit) func(context.Context, *Call, next) error {
	return func(ctx context.Context, call *Call, next next) error {
		if call.Load == nil {
			if sizeOf(call.request) > limit.Bytes {
				return fault.TooLarge("The request", limit.Key, limit.Bytes)
			}
			return next(ctx, call)
		}
		began := time.Now()
		if !call.loaded {
			call.loaded, call.loadErr = true, call.Load(ctx, call.request, limit)
		}
		if call.loadErr != nil {
			return call.loadErr
		}
		if time.Since(began) > promptBody { // A slow upload must not use up the time for storing it.
			return c.timed(call, next)
		}
		return next(ctx, call)
	}
}

func sizeOf(request proto.Message) int64 {
	if hook, ok := request.(hookRequest); ok {
		return int64(len(hook.GetBody()) + proto.Size(hook.GetNative()))
	}
	return int64(proto.Size(request))
}
