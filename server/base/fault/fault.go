// Package fault defines the errors that a caller of the API may see.
//
// An [Error] has a public part, which says how to mend the request, and a hidden cause, which
// reaches only the log. Any other error is answered as an internal error without detail.
package fault

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Error is a refusal that can be shown to the caller.
type Error struct {
	Code Code
	// Reason narrows [Forbidden] and [Conflict].
	Reason Reason
	// Detail says how to mend the request. It never holds a secret.
	Detail string
	// Fields names the members of the request that are at fault.
	Fields []Field
	// RetryAfter is how long the caller should wait, or zero.
	RetryAfter time.Duration

	cause error
}

// Reason is the machine-readable cause of a [Forbidden] or [Conflict] error. Each domain declares
// its own.
type Reason string

// Field is a defect in one member of a request.
type Field struct {
	// Pointer is a JSON pointer into the request. It is empty for the request as a whole.
	Pointer string    `json:"pointer"`
	Code    FieldCode `json:"code"`
	Detail  string    `json:"detail"`
}

// FieldCode is the machine-readable kind of a [Field]. Domains declare further ones; clients treat
// a code they do not know like [Invalid].
type FieldCode string

// The field codes that every part of the API shares.
const (
	Required      FieldCode = "required"
	Empty         FieldCode = "empty"
	Invalid       FieldCode = "invalid"
	InvalidType   FieldCode = "invalid_type"
	TooLong       FieldCode = "too_long"
	TooFewItems   FieldCode = "too_few_items"
	UnknownMember FieldCode = "unknown_member"
	NotUUIDv7     FieldCode = "not_uuid_v7"
)

// ErrNotFound answers both what does not exist and what the caller may not read. It is a single
// value so that the two cannot be told apart.
var ErrNotFound = &Error{
	Code:   NotFound,
	Detail: "There is nothing here that you can reach. Check the address and your credentials.",
}

// New returns an error with a public detail.
func New(code Code, detail string) *Error {
	return &Error{Code: code, Detail: detail}
}

// Forbid returns a [Forbidden] error.
func Forbid(reason Reason, detail string) *Error {
	return &Error{Code: Forbidden, Reason: reason, Detail: detail}
}

// Conflicting returns a [Conflict] error.
func Conflicting(reason Reason, detail string) *Error {
	return &Error{Code: Conflict, Reason: reason, Detail: detail}
}

// At returns a [ValidationFailed] error for the one member at pointer.
func At(pointer string, code FieldCode, detail string) *Error {
	return AtFields(Field{Pointer: pointer, Code: code, Detail: detail})
}

// AtFields returns a [ValidationFailed] error whose detail repeats its fields, for the many senders
// that log nothing else of an answer.
func AtFields(fields ...Field) *Error {
	details := make([]string, len(fields))
	for i, f := range fields {
		details[i] = f.Detail
		if f.Pointer != "" {
			details[i] = f.Pointer + ": " + f.Detail
		}
	}
	return &Error{Code: ValidationFailed, Detail: strings.Join(details, " "), Fields: fields}
}

// TooLarge returns a [PayloadTooLarge] error that names the configuration key of the limit.
func TooLarge(what, key string, limit int64) *Error {
	return New(PayloadTooLarge, fmt.Sprintf("%s is larger than %s (%d bytes). Send less, or raise that key.", what, key, limit))
}

// Busy returns an [Unavailable] error that asks the caller to try again shortly.
func Busy(detail string, cause error) *Error {
	return &Error{Code: Unavailable, Detail: detail, RetryAfter: time.Second, cause: cause}
}

// Because returns a copy of e with a hidden cause.
func (e *Error) Because(cause error) *Error {
	c := *e
	c.cause = cause
	return &c
}

// Error describes e for a log, with its cause.
func (e *Error) Error() string {
	text := string(e.Code)
	if e.Reason != "" {
		text += " (" + string(e.Reason) + ")"
	}
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	if e.cause != nil {
		text += ": " + e.cause.Error()
	}
	return text
}

// Unwrap returns the hidden cause.
func (e *Error) Unwrap() error { return e.cause }

// From returns the [Error] in err's chain, or else an internal error caused by err.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Internal, Detail: "The server failed. Its log has the cause under this correlation id.", cause: err}
}

// Is reports whether err is an [Error] with the given code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}
