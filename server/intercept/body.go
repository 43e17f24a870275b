package intercept

import (
	"context"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/fault"
)

// loadBody has an HTTP body read into the request. gRPC has done that before the chain began, and is
// held to the same limit.
func (c *Chain) loadBody(ctx context.Context, call *Call, next next) error {
	limit := c.BodyLimit
	if call.method.isHook() {
		limit = c.HookBodyLimit
	}
	if call.Load == nil {
		if sizeOf(call.request) > limit.Bytes {
			return fault.TooLarge("The request", limit.Key, limit.Bytes)
		}
		return next(ctx, call)
	}
	if !call.loaded {
		call.loaded, call.loadErr = true, call.Load(ctx, call.request, limit)
	}
	if call.loadErr != nil {
		return call.loadErr
	}
	return c.timed(call, next) // A slow upload must not use up the time for storing it.
}

func sizeOf(request proto.Message) int64 {
	if hook, ok := request.(hookRequest); ok {
		return int64(len(hook.GetBody()) + proto.Size(hook.GetNative()))
	}
	return int64(proto.Size(request))
}

// Codec returns the codec for gRPC servers. It does not parse a request that is too large for its kind,
// because a list of empty strings takes many times its size. It keeps the bytes as unknown fields, so that
// the chain refuses them in its usual order.
func (c *Chain) Codec() encoding.CodecV2 {
	return waryCodec{encoding.GetCodecV2(protocodec.Name), int(c.BodyLimit.Bytes)}
}

type waryCodec struct {
	encoding.CodecV2
	limit int
}

func (c waryCodec) Unmarshal(data mem.BufferSlice, request any) error {
	if _, hook := request.(hookRequest); hook || data.Len() <= c.limit {
		return c.CodecV2.Unmarshal(data, request)
	}
	request.(proto.Message).ProtoReflect().SetUnknown(data.Materialize())
	return nil
}
