// Package rpcerr carries a [fault.Error] over gRPC, as ErrorInfo, BadRequest and RetryInfo, and back.
package rpcerr

import (
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/bothy/server/base/fault"
)

const domain = "bothy"

var grpcCodes = map[fault.Code]codes.Code{
	fault.ValidationFailed:      codes.InvalidArgument,
	fault.MalformedRequest:      codes.InvalidArgument,
	fault.CursorInvalid:         codes.InvalidArgument,
	fault.WebhookHostNotAllowed: codes.InvalidArgument,
	fault.UnsupportedMediaType:  codes.InvalidArgument,
	fault.Unauthenticated:       codes.Unauthenticated,
	fault.StepUpRequired:        codes.Unauthenticated,
	fault.Forbidden:             codes.PermissionDenied,
	fault.NotFound:              codes.NotFound,
	fault.MethodNotAllowed:      codes.Unimplemented,
	fault.Conflict:              codes.FailedPrecondition,
	fault.IdempotencyKeyReuse:   codes.AlreadyExists,
	fault.ResyncRequired:        codes.OutOfRange,
	fault.PayloadTooLarge:       codes.ResourceExhausted,
	fault.RateLimited:           codes.ResourceExhausted,
	fault.Internal:              codes.Internal,
	fault.Unavailable:           codes.Unavailable,
	fault.Maintenance:           codes.Unavailable,
}

// Encode returns the public part of f as a gRPC status. The reason of its ErrorInfo is f's code.
func Encode(f *fault.Error, correlationID string) error {
	info := &errdetails.ErrorInfo{Domain: domain, Reason: string(f.Code), Metadata: map[string]string{"correlation_id": correlationID}}
	if f.Reason != "" {
		info.Metadata["reason"] = string(f.Reason)
	}
	details := []protoadapt.MessageV1{info}
	if len(f.Fields) > 0 {
		bad := &errdetails.BadRequest{}
		for _, field := range f.Fields {
			bad.FieldViolations = append(bad.FieldViolations,
				&errdetails.BadRequest_FieldViolation{Field: field.Pointer, Reason: string(field.Code), Description: field.Detail})
		}
		details = append(details, bad)
	}
	if f.RetryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(f.RetryAfter)})
	}
	plain := status.New(grpcCodes[f.Code], f.Detail)
	if detailed, err := plain.WithDetails(details...); err == nil {
		return detailed.Err()
	}
	return plain.Err()
}

// Decode returns the fault that a call failed with. It also makes one of an error from gRPC itself or
// from the generated gateway.
func Decode(err error) *fault.Error {
	s, ok := status.FromError(err)
	if !ok {
		return fault.From(err)
	}
	f := fault.New(fault.Internal, s.Message())
	switch s.Code() {
	case codes.InvalidArgument:
		f.Code = fault.ValidationFailed
	case codes.ResourceExhausted:
		f.Code = fault.PayloadTooLarge
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
		f = fault.Busy(s.Message(), nil)
	}
	for _, detail := range s.Details() {
		switch d := detail.(type) {
		case *errdetails.ErrorInfo:
			f.Code, f.Reason = fault.Code(d.GetReason()), fault.Reason(d.GetMetadata()["reason"])
		case *errdetails.RetryInfo:
			f.RetryAfter = d.GetRetryDelay().AsDuration()
		case *errdetails.BadRequest:
			for _, v := range d.GetFieldViolations() {
				f.Fields = append(f.Fields, fault.Field{Pointer: v.GetField(), Code: fault.FieldCode(v.GetReason()), Detail: v.GetDescription()})
			}
		}
	}
	return f
}
