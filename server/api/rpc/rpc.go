// Package rpc implements the gRPC services, a file for each. It only translates: protobuf to the domains'
// terms and back. A call that gets here has been validated and authorized by package intercept.
package rpc

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/api/intercept"
)

func actorOf(ctx context.Context) authz.Actor { return intercept.From(ctx).Actor }

// done answers an action that has nothing to say.
func done(err error) (*emptypb.Empty, error) { return &emptypb.Empty{}, err }

// answer converts the result of a use case, unless that failed.
func answer[From, To any](convert func(From) *To) func(From, error) (*To, error) {
	return func(result From, err error) (*To, error) {
		if err != nil {
			return nil, err
		}
		return convert(result), nil
	}
}

// optional leaves an empty string out of an answer.
func optional[S ~string](text S) *string {
	if text == "" {
		return nil
	}
	return new(string(text))
}

func optionalTime(t *time.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return timestamppb.New(*t)
}

// optionalDuration leaves a zero duration, which means never, out of an answer.
func optionalDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// givenDuration returns nil for a duration that a request does not set.
func givenDuration(d *durationpb.Duration) *time.Duration {
	if d == nil {
		return nil
	}
	return new(d.AsDuration())
}
