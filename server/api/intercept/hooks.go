package intercept

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/incoming"
	"example.com/bothy/server/incoming/format"
)

// cheapBody is the size up to which a body parses so quickly, without a template, that it need not wait for others.
const cheapBody = 8 << 10

// hookRequest is what the two post operations have in common.
type hookRequest interface {
	GetWebhookId() string
	GetBody() []byte
	GetNative() *bothyv1.NativePost
}

func credentialOf(call *Call) (ids.ID, secret.Text) {
	webhook := ids.Of(call.request.(hookRequest).GetWebhookId())
	if inPath, ok := call.request.(*bothyv1.PostIncomingWebhookRequest); ok {
		return webhook, secret.Text(inPath.GetToken())
	}
	return webhook, call.Bearer()
}

// authenticateSender checks the token of an incoming webhook.
func (c *Chain) authenticateSender(ctx context.Context, call *Call, next next) (err error) {
	bucket := call.credential.Webhook.String()
	call.Sender, err = c.Incoming.Authenticate(ctx, call.rights, call.credential)
	if errors.Is(err, incoming.ErrWrongToken) {
		if call.charged { // The token was known, and has just been rotated away.
			c.Limiter.Refund(ctx, call.method.rate, bucket)
		}
		return c.failedCredential(ctx, call, fault.ErrNotFound)
	}
	if call.Sender != nil {
		err = cmp.Or(c.charge(ctx, call, bucket), err)
	}
	if err != nil {
		return err
	}
	call.Actor = call.Sender.Actor
	return next(ctx, call)
}

// parsePost recognises the format and makes a message of the body. When the call is run again it parses again only
// if the template has changed, or rights that change often could starve a large body.
func (c *Chain) parsePost(ctx context.Context, call *Call, next next) error {
	if !call.Sender.ParsesLike(call.parsedFor) {
		parse := func() error {
			call.parsedFor, call.parseErr = call.Sender, c.parse(call)
			return nil
		}
		if !call.Sender.HasTemplate() && sizeOf(call.request) <= cheapBody {
			_ = parse()
		} else if err := c.callers.parses.Do(ctx, call.Sender.Webhook().String(), parse); err != nil {
			return err
		}
	}
	if call.parseErr != nil {
		return call.parseErr
	}
	return next(ctx, call)
}

func (c *Chain) parse(call *Call) (err error) {
	request, post := call.request.(hookRequest), &call.Post
	if n := request.GetNative(); n != nil {
		if post.Body, err = (proto.MarshalOptions{Deterministic: true}).Marshal(n); err != nil {
			return err
		}
		post.Message, err = c.Incoming.ParseNative(format.NativePost{
			ContentMD: n.GetContentMd(), Title: n.GetTitle(), ThreadID: n.GetThreadId(), ClientMsgID: n.GetClientMsgId(), Key: n.GetKey(),
		})
	} else {
		post.Body = request.GetBody()
		post.Message, err = c.Incoming.Parse(call.Sender, format.Request{Body: post.Body, Header: call.Header})
	}
	if err == nil {
		post.IdempotencyKey, err = idempotencyKey(call.Header)
	}
	return err
}

// listRefusal lets a webhook's managers see why a post that carried its token did not arrive.
func (c *Chain) listRefusal(ctx context.Context, call *Call, next next) error {
	err := next(ctx, call)
	if err == nil {
		return nil
	}
	f, sender := faultOf(err), call.Sender
	if f.Code == fault.RateLimited {
		sender = c.Incoming.Throttled(call.credential)
	}
	if sender != nil && f.Code != fault.Unavailable {
		why := f
		if cause, ok := f.Unwrap().(*fault.Error); ok { //nolint:errorlint // Only the direct cause is meant for managers.
			why = cause
		}
		ctx, cancel := context.WithTimeout(ctx, c.Timeout)
		defer cancel()
		c.Incoming.Refused(ctx, sender, incoming.Refusal{Status: statusOf(call, f), Format: call.Post.Format, Code: f.Code, Why: why.Detail})
	}
	return err
}
