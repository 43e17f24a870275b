package gateway

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/admission"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

// drainTimeout limits how long an unread body is discarded after an early response. Without that, a client
// that writes its whole body before it reads would see a connection reset instead of the response.
const drainTimeout = 2 * time.Second

// lazyBody is a request body that stays unread until the chain has authenticated its sender.
type lazyBody struct {
	gateway *Gateway
	request *http.Request
	// complete is set once the body has been read to its end.
	complete bool
	// release returns the memory of a large body to the budget.
	release func()
}

// load implements [call.Info.Load].
func (b *lazyBody) load(ctx context.Context, request proto.Message, limit call.Limit) (err error) {
	if encoding := b.request.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return fault.New(fault.UnsupportedMediaType, "Send the body without compression and without Content-Encoding.")
	}
	_, anonymous := request.(*bothyv1.CreateSessionRequest)
	data, err := b.readAll(ctx, limit, anonymous)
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

// readAll returns the body, or an error if it exceeds limit. A large body first waits for memory.
func (b *lazyBody) readAll(ctx context.Context, limit call.Limit, anonymous bool) (_ []byte, err error) {
	size := b.request.ContentLength
	if size > limit.Bytes {
		return nil, fault.TooLarge("The body", limit.Key, limit.Bytes)
	}
	var buffer bytes.Buffer
	// A body of unknown length is treated as small until it exceeds that size.
	if size < 0 {
		if err := b.readUpTo(&buffer, min(admission.SmallBody, limit.Bytes)); err != nil || b.complete {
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
	case anonymous: // Otherwise anyone could exhaust the budget for large bodies by sending them slowly.
		return nil, fault.New(fault.PayloadTooLarge, "This is too large for a sign-in. Send only handle, password and totp_code.")
	default:
		b.release, err = b.gateway.Bodies.Load(ctx, size, read)
	}
	if err = cmp.Or(err, readErr); err != nil || b.complete {
		return buffer.Bytes(), err
	}
	return nil, fault.TooLarge("The body", limit.Key, limit.Bytes)
}

// readUpTo reads until the body ends or buffer holds more than size bytes.
func (b *lazyBody) readUpTo(buffer *bytes.Buffer, size int64) (err error) {
	admission.From(b.request.Context()).Receive(min(size, admission.SmallBody), func() (n int64) {
		n, err = buffer.ReadFrom(io.LimitReader(b.request.Body, size+1-int64(buffer.Len())))
		return n
	})
	if err != nil {
		return fault.New(fault.MalformedRequest, "The body broke off, or took longer than http.read_timeout. Send it again.")
	}
	b.complete = int64(buffer.Len()) <= size
	return nil
}

// finish releases the memory and drains a large unread body. It runs after the response is written.
func (b *lazyBody) finish(w http.ResponseWriter) {
	if b.release != nil {
		b.release()
	}
	if length := b.request.ContentLength; b.complete || 0 <= length && length <= admission.SmallBody {
		return
	}
	control := http.NewResponseController(w)
	if control.EnableFullDuplex() == nil && control.Flush() == nil && control.SetReadDeadline(time.Now().Add(drainTimeout)) == nil {
		_, _ = io.Copy(io.Discard, b.request.Body)
	}
}
