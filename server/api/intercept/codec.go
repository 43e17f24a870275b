package intercept

import (
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/memo"
)

// Codec returns the codec for gRPC servers in front of the chain.
func (c *Chain) Codec() encoding.CodecV2 {
	return &codec{CodecV2: encoding.GetCodecV2(protocodec.Name), limit: int(c.BodyLimit.Bytes)}
}

type codec struct {
	encoding.CodecV2
	limit   int
	batches memo.Last[*bothyv1.WatchEventsResponse, mem.BufferSlice]
}

// Unmarshal does not parse a request that is too large for its kind, because a list of empty strings takes
// many times its size. It keeps the bytes as unknown fields, so that the chain refuses them in its usual order.
func (c *codec) Unmarshal(data mem.BufferSlice, request any) error {
	if _, hook := request.(hookRequest); hook || data.Len() <= c.limit {
		return c.CodecV2.Unmarshal(data, request)
	}
	request.(proto.Message).ProtoReflect().SetUnknown(data.Materialize())
	return nil
}

// Marshal encodes a batch of events once for all the streams that share it.
func (c *codec) Marshal(answer any) (mem.BufferSlice, error) {
	batch, _ := answer.(*bothyv1.WatchEventsResponse)
	if len(batch.GetItems()) == 0 {
		return c.CodecV2.Marshal(answer)
	}
	return c.batches.Get(batch, func() mem.BufferSlice {
		data, _ := proto.Marshal(batch) // Its text has come out of the database, so it is valid.
		return mem.BufferSlice{mem.SliceBuffer(data)}
	}), nil
}
