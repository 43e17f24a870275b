package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"example.com/bothy/server/base/fault"
)

// exitCode is the exit status of the process. Returned as an error, it exits without printing anything.
type exitCode int

const (
	exitFailed exitCode = iota + 1
	exitInvalid
	exitUnauthenticated
	exitForbidden
	exitNotFound
	exitConflict
	exitUnavailable
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

var exitByStatus = map[int]exitCode{
	http.StatusBadRequest:            exitInvalid,
	http.StatusRequestEntityTooLarge: exitInvalid,
	http.StatusUnsupportedMediaType:  exitInvalid,
	http.StatusUnauthorized:          exitUnauthenticated,
	http.StatusForbidden:             exitForbidden,
	http.StatusNotFound:              exitNotFound,
	http.StatusConflict:              exitConflict,
	http.StatusGone:                  exitConflict,
	http.StatusUnprocessableEntity:   exitConflict,
	http.StatusTooManyRequests:       exitUnavailable,
	http.StatusServiceUnavailable:    exitUnavailable,
}

// report prints err unless it is a bare exit code or an interrupt, and returns the exit code for it.
func report(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := err.(exitCode); ok { //nolint:errorlint // A wrapped code has a message to print.
		return int(code)
	}
	if errors.Is(err, context.Canceled) {
		return int(exitInterrupted)
	}
	warn("%s", describe(err))
	if code, ok := exitByStatus[fault.From(err).Code.Status()]; ok {
		return int(code)
	}
	return int(exitFailed)
}

// describe returns the message to show for err: of a fault, only the detail.
func describe(err error) string {
	if f, ok := err.(*fault.Error); ok { //nolint:errorlint // A wrapper adds context that must be kept.
		return f.Detail
	}
	return err.Error()
}
