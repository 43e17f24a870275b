package postgres

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/bothy/server/base/fault"
)

// Code is an SQLSTATE.
type Code string

const (
	deadlockDetected    Code = "40P01"
	lockNotAvailable    Code = "55P03"
	readOnlyTransaction Code = "25006"
	idleInTransaction   Code = "25P03"
	tooManyConnections  Code = "53300"

	// insufficientResources is a class of codes.
	insufficientResources = "53"
)

// HasCode reports whether the database failed with code.
func HasCode(err error, code Code) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && Code(e.Code) == code
}

// Violates reports whether err is a violation of the named constraint or unique index.
func Violates(err error, constraint string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.ConstraintName == constraint
}

// IsNoRows reports whether a query for one row found none.
func IsNoRows(err error) bool { return errors.Is(err, pgx.ErrNoRows) }

// Found passes on the result of a query for one row, with [fault.ErrNotFound] if there is none.
func Found[Row any](row Row, err error) (Row, error) {
	if IsNoRows(err) {
		return row, fault.ErrNotFound
	}
	return row, err
}

// IsUnavailable reports whether err says that the database is unreachable, full or too slow, so that
// the same request may succeed later.
func IsUnavailable(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch e.Code[:2] {
		case "08", insufficientResources, "57", "58": // connection, resources, shutdown or cancel, disk
			return true
		}
		switch Code(e.Code) {
		case deadlockDetected, lockNotAvailable, readOnlyTransaction, idleInTransaction:
			return true
		}
	}
	_, connect := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	return connect || network || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, context.Canceled)
}
