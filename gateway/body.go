package gateway

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/admission"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

// A client that writes its whole body before it reads gets a reset in place of an early answer, unless
// the body is taken off the wire. That is done for so long and no longer.
const drainFor = 2 * time.Second

// body is the body of one request, unread until the chain has checked who sent it.
type body struct {
	gateway *Gateway
	request *http.Request
	read    bool
	release func()
}

// load implements [call.Info.Load].
func (b *body) load(ctx context.Context, request proto.Message, limit call.Limit) (err error) {
	if encoding := b.request.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return fault.New(fault.UnsupportedMediaType, "Send the body without compression and without Content-Encoding.")
	}
	_, stranger := request.(*bothyv1.CreateSessionRequest)
	data, err := b.readAll(ctx, limit, stranger)
	if err != nil {
		return err
	}
	switch r := request.(type) {
	case *bothyv1.PostIncomingWebhookRequest:
		r.Post = &bothyv1.PostIncomingWebhookRequest_Body{Body: data}
	case *bothyv1.PostIncomingWebhookWithBearerRequest:
		r.Post = &bothyv1.PostIncomingWebhookWithBearerRequest_Body{Body: data}
	default:
		err = decodeRequest(data, b.request.Header.Get("Content-Type"), b.gateway.MaxJSONDepth, request.ProtoReflect())
	}
	return err
}

func (b *body) readAll(ctx context.Context, limit call.Limit, stranger bool) (_ []byte, err error) {
	size := b.request.ContentLength
	if size > limit.Bytes {
		return nil, fault.TooLarge("The body", limit.Key, limit.Bytes)
	}
	var buffer bytes.Buffer
	// A body of unknown length counts as small until it proves not to be.
	if size < 0 {
		if err := b.readUpTo(&buffer, min(admission.SmallBody, limit.Bytes)); err != nil || b.read {
			return buffer.Bytes(), err
		}
		size = limit.Bytes
	}
	var readErr error
	read := func() int64 {
		buffer.Grow(int(max(b.request.ContentLength, 0)) + bytes.MinRead)
		readErr = b.readUpTo(&buffer, size)
		return int64(buffer.Len())
	}
	switch {
	case size <= admission.SmallBody:
		read()
	case stranger: // Anyone could tie up the memory for large bodies by sending them slowly.
		return nil, fault.New(fault.PayloadTooLarge, "This is too large for a sign-in. Send only handle, password and totp_code.")
	default:
		b.release, err = b.gateway.Bodies.Load(ctx, size, read)
	}
	if err = cmp.Or(err, readErr); err != nil || b.read {
		return buffer.Bytes(), err
	}
	return nil, fault.TooLarge("The body", limit.Key, limit.Bytes)
}

// readUpTo reads until the body ends, which it notes, or buffer holds more than size.
func (b *body) readUpTo(buffer *bytes.Buffer, size int64) (err error) {
	admission.From(b.request.Context()).Receive(min(size, admission.SmallBody), func() (n int64) {
		n, err = buffer.ReadFrom(io.LimitReader(b.request.Body, size+1-int64(buffer.Len())))
		return n
	})
	if err != nil {
		return fault.New(fault.MalformedRequest, "The body broke off, or took longer than http.read_timeout. Send it again.")
	}
	b.read = int64(buffer.Len()) <= size
	return nil
}

// finish runs after the answer has been written.
func (b *body) finish(w http.ResponseWriter) {
	if b.release != nil {
		b.release()
	}
	if length := b.request.ContentLength; b.read || 0 <= length && length <= admission.SmallBody {
		return
	}
	control := http.NewResponseController(w)
	if control.EnableFullDuplex() == nil && control.Flush() == nil && control.SetReadDeadline(time.Now().Add(drainFor)) == nil {
		_, _ = io.Copy(io.Discard, b.request.Body)
	}
}

// answerMarshaler writes answers and reads nothing: the generated handlers would read a body before any check.
type answerMarshaler struct{ runtime.Marshaler }

func (answerMarshaler) NewDecoder(io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(any) error { return io.EOF })
}
