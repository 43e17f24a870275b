package fault

import (
	"maps"
	"net/http"
	"slices"
)

// Code is the stable, machine-readable kind of an [Error].
type Code string

// Every code of the API.
const (
	ValidationFailed      Code = "validation_failed"
	MalformedRequest      Code = "malformed_request"
	CursorInvalid         Code = "cursor_invalid"
	WebhookHostNotAllowed Code = "webhook_host_not_allowed"
	Unauthenticated       Code = "unauthenticated"
	StepUpRequired        Code = "step_up_required"
	Forbidden             Code = "forbidden"
	NotFound              Code = "not_found"
	MethodNotAllowed      Code = "method_not_allowed"
	Conflict              Code = "conflict"
	ResyncRequired        Code = "resync_required"
	PayloadTooLarge       Code = "payload_too_large"
	UnsupportedMediaType  Code = "unsupported_media_type"
	IdempotencyKeyReuse   Code = "idempotency_key_reuse"
	RateLimited           Code = "rate_limited"
	Internal              Code = "internal_error"
	Unavailable           Code = "unavailable"
	Maintenance           Code = "maintenance"
)

var codes = map[Code]struct {
	status int
	title  string
}{
	ValidationFailed:      {http.StatusBadRequest, "The request is not valid"},
	MalformedRequest:      {http.StatusBadRequest, "The request cannot be read"},
	CursorInvalid:         {http.StatusBadRequest, "The cursor does not belong to this list"},
	WebhookHostNotAllowed: {http.StatusBadRequest, "The host is not allowed"},
	Unauthenticated:       {http.StatusUnauthorized, "Sign in first"},
	StepUpRequired:        {http.StatusUnauthorized, "Confirm your password first"},
	Forbidden:             {http.StatusForbidden, "You may not do this"},
	NotFound:              {http.StatusNotFound, "Not found"},
	MethodNotAllowed:      {http.StatusMethodNotAllowed, "The method is not allowed here"},
	Conflict:              {http.StatusConflict, "The request conflicts with the current state"},
	ResyncRequired:        {http.StatusGone, "These events are no longer kept"},
	PayloadTooLarge:       {http.StatusRequestEntityTooLarge, "The request is too large"},
	UnsupportedMediaType:  {http.StatusUnsupportedMediaType, "The media type is not supported"},
	IdempotencyKeyReuse:   {http.StatusUnprocessableEntity, "The key was used for another request"},
	RateLimited:           {http.StatusTooManyRequests, "Too many requests"},
	Internal:              {http.StatusInternalServerError, "Internal error"},
	Unavailable:           {http.StatusServiceUnavailable, "The server cannot take this now"},
	Maintenance:           {http.StatusServiceUnavailable, "The server is in maintenance"},
}

// Codes lists every code in alphabetical order.
func Codes() []Code { return slices.Sorted(maps.Keys(codes)) }

// Status is the HTTP status that answers c.
func (c Code) Status() int { return codes[c].status }

// Title is a short sentence for people, the same for every error with this code.
func (c Code) Title() string { return codes[c].title }
