package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"example.com/bothy/server/base/fault"
)

// exitCode is how a command ended. As an error, it ends the process without a word.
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

// report prints err, if there is something to say, and returns the exit code for it.
func report(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := err.(exitCode); ok { //nolint:errorlint // A wrapped one has something to say.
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

// describe returns what a person needs of err.
func describe(err error) string {
	if f, ok := err.(*fault.Error); ok { //nolint:errorlint // What wraps a fault says more than its detail.
		return f.Detail
	}
	return err.Error()
}
