package intercept

import (
	"context"
	"net/http"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/store/idempotency"
)

const maxKeyChars = 255

func idempotencyKey(header http.Header) (string, error) {
	values, sent := header[call.IdempotencyKey]
	if !sent {
		return "", nil
	}
	if key := values[0]; len(values) == 1 && key != "" && utf8.ValidString(key) && utf8.RuneCountInString(key) <= maxKeyChars {
		return key, nil
	}
	return "", fault.At("", fault.Invalid, "Send one Idempotency-Key header of 1 to 255 characters.")
}

// once honours Idempotency-Key on a create. A webhook's post has receipts of its own, which never expire.
func (c *Chain) once(ctx context.Context, call *Call, next next) error {
	m := call.method
	if m.status != http.StatusCreated || m.credential != bothyv1.Credential_CREDENTIAL_TOKEN {
		return next(ctx, call)
	}
	key, err := idempotencyKey(call.Header)
	if err != nil {
		return err
	}
	if key == "" {
		return next(ctx, call)
	}
	content, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(m.name+"\x00"), call.request)
	if err != nil {
		return err
	}

	request := idempotency.Request{Principal: call.Actor.ID, Key: key, Content: content}
	first, replay, err := c.Idempotency.Once(ctx, request, func(ctx context.Context) (answer idempotency.Answer, err error) {
		if err := next(ctx, call); err != nil {
			return answer, err
		}
		answer.HoldsSecret = holdsSecret(call.response.ProtoReflect())
		answer.Content, err = proto.Marshal(call.response)
		return answer, err
	})
	if replay {
		call.MarkReplayed()
	}
	if err != nil || !replay {
		return err
	}
	call.response = m.output.New().Interface()
	return proto.Unmarshal(first, call.response)
}

// holdsSecret reports whether an answer has a value in a field that is marked debug_redact.
func holdsSecret(answer protoreflect.Message) (found bool) {
	answer.Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		options, _ := field.Options().(*descriptorpb.FieldOptions)
		found = options.GetDebugRedact()
		return !found
	})
	return found
}
