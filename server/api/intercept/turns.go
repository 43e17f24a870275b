package intercept

import (
	"context"

	"google.golang.org/protobuf/proto"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/admission"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ratelimit"
)

var errBehind = fault.Busy("Earlier answers to your address have not been read yet. Read them, then try again.", nil)

// turns makes the callers of the costly RPCs wait behind themselves.
type turns struct {
	// signIns has a line per address. Passwords are hashed one at a time, so a flood is ahead of another
	// address by one hash.
	signIns admission.Turns
	// pages has a line per principal for the lists that hold message text.
	pages admission.Turns
}

func newTurns() *turns {
	return &turns{signIns: admission.Turns{Width: 1, Length: 64}, pages: admission.Turns{Width: 4, Length: 256}}
}

func (c *Chain) takeTurn(ctx context.Context, call *Call, next next) error {
	switch call.request.(type) {
	case *bothyv1.CreateSessionRequest:
		return c.turns.signIns.Do(ctx, ratelimit.IPKey(call.ClientIP), func() error { return next(ctx, call) })
	case *bothyv1.ListMessagesRequest, *bothyv1.ListEventsRequest:
		return c.turns.pages.Do(ctx, call.Actor.ID.String(), func() error { return servePage(ctx, call, next) })
	}
	return next(ctx, call)
}

// servePage counts a page against its reader's address until it has been taken off the wire.
func servePage(ctx context.Context, call *Call, next next) error {
	conn := admission.From(ctx)
	if conn.Behind() {
		return errBehind
	}
	err := next(ctx, call)
	if err == nil {
		conn.Owe(proto.Size(call.response))
	}
	return err
}
