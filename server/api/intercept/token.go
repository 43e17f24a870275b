package intercept

import (
	"context"
	"errors"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/access/identity"
)

// authenticate checks a session or an API token.
func (c *Chain) authenticate(ctx context.Context, call *Call, next next) error {
	if call.method.credential != bothyv1.Credential_CREDENTIAL_TOKEN {
		return next(ctx, call)
	}
	bearer := call.Bearer()
	actor, err := c.Identity.Authenticate(ctx, bearer)
	if errors.Is(err, identity.ErrUnauthenticated) && bearer != "" {
		return c.failedCredential(ctx, call, err)
	}
	if err != nil {
		return err
	}
	call.Actor, call.rights = actor, actor.Rights
	return next(ctx, call)
}
