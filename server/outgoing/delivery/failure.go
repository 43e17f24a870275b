package delivery

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/http"

	"example.com/bothy/server/base/egress"
)

// Failure is the class of what kept a delivery from succeeding. It is empty on success.
type Failure string

// The failures of an attempt.
const (
	Timeout          Failure = "timeout"
	ConnectionFailed Failure = "connection_failed"
	TLSFailed        Failure = "tls_failed"
	AddressBlocked   Failure = "address_blocked"
	HostNotAllowed   Failure = "host_not_allowed"
	HTTPStatus       Failure = "http_status"
	Throttled        Failure = "throttled"
	Gone             Failure = "gone"
)

// The reasons to end a delivery without an attempt.
const (
	NotAuthorized Failure = "not_authorized"
	NotSubscribed Failure = "not_subscribed"
	EventExpired  Failure = "event_expired"
	Skipped       Failure = "skipped"
)

// classify returns the failure of an exchange, and how to fix it where Bothy's own settings are the cause.
func classify(status int, err error) (failure Failure, hint string) {
	if refusal, ok := errors.AsType[*egress.HostError](err); ok {
		return HostNotAllowed, refusal.Error()
	}
	if refusal, ok := errors.AsType[*egress.BlockedError](err); ok {
		return AddressBlocked, refusal.Error()
	}
	network, _ := errors.AsType[net.Error](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), network != nil && network.Timeout():
		return Timeout, ""
	case unknownAuthority:
		return TLSFailed, "the certificate is from an unknown authority; name that in egress.ca_file"
	case errors.Is(err, egress.ErrTLS):
		return TLSFailed, ""
	case err != nil:
		return ConnectionFailed, ""
	case status/100 == 2:
		return "", ""
	}
	switch status {
	case http.StatusGone:
		return Gone, ""
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return Throttled, ""
	}
	return HTTPStatus, ""
}
