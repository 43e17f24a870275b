package intercept

import (
	"context"

	"example.com/bothy/server/access/authz"
)

// refuseInMaintenance refuses writes while the instance is in maintenance, but for those that its policy allows.
func (c *Chain) refuseInMaintenance(ctx context.Context, call *Call, next next) (err error) {
	if !call.method.reads {
		if call.Actor.InMaintenance, err = c.Maintenance.On(ctx, call.rights); err != nil {
			return err
		}
		if call.Actor.InMaintenance && !call.method.inMaintenance {
			return authz.ErrMaintenance
		}
	}
	return next(ctx, call)
}
