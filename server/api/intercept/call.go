package intercept

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/incoming"
)

// Call is one RPC on its way down the chain. A handler finds in it what the steps have established.
type Call struct {
	*call.Info
	// Actor is who is calling, and Target what they have been authorized for.
	Actor  authz.Actor
	Target authz.Target
	// Sender and Post are set for a post through an incoming webhook.
	Sender *incoming.Sender
	Post   incoming.Request

	chain    *Chain
	method   *method
	request  proto.Message
	response proto.Message
	handler  func(context.Context) (proto.Message, error)
	// untimed is the call's context without the chain's timeout.
	untimed context.Context
	rights  authz.Version
	failure *fault.Error

	// credential is what a post through an incoming webhook presents.
	credential incoming.Credential
	authorized bool

	// The steps below "rights" may run again. These keep them from repeating what is costly or counts.
	charged, loaded   bool
	loadErr, parseErr error
	parsedFor         *incoming.Sender
	hashes            identity.HashMemo
}

type callKey struct{}

// From returns the call that a handler is serving.
func From(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return call
}

// Bearer returns the token in the Authorization header, or "" if that holds anything else.
func (call *Call) Bearer() secret.Text {
	if values := call.Header["Authorization"]; len(values) == 1 {
		if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return secret.Text(strings.TrimSpace(token))
		}
	}
	return ""
}

// Renew authenticates and authorizes the call again, for a stream that outlives the rights it began on.
func (call *Call) Renew(ctx context.Context) (authz.Actor, error) {
	actor, err := call.chain.Identity.Authenticate(ctx, call.Bearer())
	if err != nil {
		return actor, err
	}
	return actor, call.chain.Authz.Check(ctx, actor, call.method.rule, call.Target)
}

// handle is the end of the chain.
func handle(ctx context.Context, call *Call) (err error) {
	if !call.authorized {
		return errors.New("the chain reached a handler without an authorize decision")
	}
	if !call.method.streams {
		call.response, err = call.handler(context.WithValue(ctx, callKey{}, call))
	}
	return err
}

func serveStream(ctx context.Context, call *Call, next next) error {
	if err := next(ctx, call); err != nil || !call.method.streams {
		return err
	}
	_, err := call.handler(context.WithValue(ctx, callKey{}, call))
	if errors.Is(context.Cause(ctx), context.Canceled) {
		return nil // A stream ends by its reader leaving.
	}
	return err
}
