package intercept

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
	"example.com/bothy/server/store/postgres"
)

// translate turns any error or panic into what the caller may know of it.
func (c *Chain) translate(ctx context.Context, call *Call, next next) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
		if err != nil {
			call.failure = faultOf(err)
			call.Status = statusOf(call, call.failure)
			err = rpcerr.Encode(call.failure, call.CorrelationID)
		}
	}()
	return next(ctx, call)
}

func faultOf(err error) *fault.Error {
	f := fault.From(err)
	if f.Code == fault.Internal && (postgres.IsUnavailable(err) || errors.Is(err, authz.ErrStale)) {
		return fault.Busy("The database is down or too slow. Send the request again.", err)
	}
	return f
}

func statusOf(call *Call, f *fault.Error) int {
	// Alertmanager retries a 5xx but never a 429, and would lose the alert.
	if f.Code == fault.RateLimited && strings.HasPrefix(call.Header.Get("User-Agent"), "Alertmanager/") {
		return http.StatusServiceUnavailable
	}
	return f.Code.Status()
}
