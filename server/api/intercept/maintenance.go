package intercept

import (
	"context"
	"time"

	"example.com/bothy/server/base/fault"
)

var errMaintenance = &fault.Error{
	Code: fault.Maintenance, Detail: "An owner has paused all writes. Send the request again later.", RetryAfter: 30 * time.Second,
}

func (c *Chain) refuseInMaintenance(ctx context.Context, call *Call, next next) error {
	if !call.method.inMaintenance {
		on, err := c.Maintenance.On(ctx, call.rights)
		if err != nil {
			return err
		}
		if on {
			return errMaintenance
		}
	}
	return next(ctx, call)
}
