package intercept

import (
	"context"
	"errors"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/fault"
)

// maxDecisions is how often a call is decided before it gets a 503 because the rights keep changing.
const maxDecisions = 1000

// onCurrentRights makes sure that no answer rests on old rights.
//
// An API token is looked up along with the current version. A webhook's post starts on the version that
// this node last saw, so it needs no look-up. Its commit fails if that version is out of date, and a
// refusal, which commits nothing, has the version checked here.
func (c *Chain) onCurrentRights(ctx context.Context, call *Call, next next) error {
	call.untimed = ctx
	call.rights = c.Rights.Known()
	for tries := 1; ; tries++ {
		err := c.timed(call, next)
		if err == nil || !errors.Is(err, authz.ErrStale) && !unconfirmed(call, err) {
			return err
		}
		decidedOn := call.rights
		if failed := c.timed(call, c.readVersion); failed != nil {
			return failed
		}
		if call.rights == decidedOn || tries == maxDecisions {
			return err
		}
	}
}

// unconfirmed reports whether err may have been decided on cached facts alone.
func unconfirmed(call *Call, err error) bool {
	code := fault.From(err).Code
	return call.Sender != nil && code != fault.Internal && code != fault.Unavailable && code != fault.RateLimited
}

func (c *Chain) readVersion(ctx context.Context, call *Call) (err error) {
	call.rights, err = c.Rights.Current(ctx)
	return err
}

// timed runs next with a fresh timeout.
func (c *Chain) timed(call *Call, next next) error {
	ctx, cancel := context.WithTimeout(call.untimed, c.Timeout)
	defer cancel()
	return next(ctx, call)
}

func rememberHashes(ctx context.Context, call *Call, next next) error {
	return next(identity.WithHashMemo(ctx, &call.hashes), call)
}
