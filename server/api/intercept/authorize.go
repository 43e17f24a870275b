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

// authorize holds the actor to the need of the policy, on the target that the request names.
func (c *Chain) authorize(ctx context.Context, call *Call, next next) (err error) {
	m := call.method
	switch {
	case m.isHook():
		call.Target, err = c.Incoming.Chat.LocateChannel(ctx, call.rights, call.Sender.Channel())
	case m.locate != nil:
		call.Target, err = m.locate(ctx, call.rights, ids.Of(call.request.ProtoReflect().Get(m.target).String()))
	}
	if err == nil && !m.open {
		err = c.Authz.Check(ctx, call.Actor, m.rule, call.Target)
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok && m.isHook() {
		return incoming.Hidden(fmt.Sprintf("The webhook's app may not write in the channel (%s).", cmp.Or(string(refusal.Reason), "it has no grant there")))
	}
	if err != nil {
		return err
	}
	call.authorized = true
	return next(ctx, call)
}
