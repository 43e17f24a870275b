package rpcerr_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
)

func TestEveryFaultCrossesGRPCWithoutItsCause(t *testing.T) {
	for _, code := range fault.Codes() {
		want := &fault.Error{
			Code: code, Reason: "why", Detail: "Mend it.", RetryAfter: time.Second,
			Fields: []fault.Field{{Pointer: "/name", Code: fault.Empty, Detail: "Give one."}},
		}
		err := rpcerr.Encode(want.Because(errors.New("hidden")), "id")
		if got := rpcerr.Decode(err); status.Code(err) == codes.OK || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v", code, got)
		}
	}
}
