package intercept

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/incoming"
)

// authorize checks the actor against the policy, on the target that the request names.
func (c *Chain) authorize(ctx context.Context, call *Call, next next) (err error) {
	m := call.method
	if m.locate != nil {
		call.Target, err = m.locate(ctx, call.rights, ids.Of(call.request.ProtoReflect().Get(m.target).String()))
	}
	if err == nil && !m.open {
		err = c.Authz.Check(ctx, call.Actor, m.rule, call.Target)
	}
	if err != nil {
		return err
	}
	call.authorized = true
	return next(ctx, call)
}

// authorizeSender checks a webhook's app against the policy, on the webhook's channel. Only the webhook's managers
// learn why it is refused.
func (c *Chain) authorizeSender(ctx context.Context, call *Call, next next) (err error) {
	if call.Target, err = c.Incoming.Chat.LocateChannel(ctx, call.rights, call.Sender.Channel()); err == nil {
		err = c.Authz.Check(ctx, call.Actor, call.method.rule, call.Target)
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return incoming.Hidden(fmt.Sprintf("The webhook's app may not write in the channel (%s).", cmp.Or(string(refusal.Reason), "it has no grant there")))
	}
	if err != nil {
		return err
	}
	call.authorized = true
	return next(ctx, call)
}
