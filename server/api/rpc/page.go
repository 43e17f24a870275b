package rpc

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/base/fault"
)

const (
	defaultLimit  = 50
	bindingLength = 8
	// pageBytes ends a page early, so that a gRPC client with default limits can receive it.
	pageBytes = 3 << 20
)

var errCursor = fault.New(fault.CursorInvalid, "Pass a next_cursor of this same list, with the same filters, or start without a cursor.")

type listRequest interface {
	proto.Message
	GetCursor() string
	GetLimit() int32
}

// page serves a list request. fetch returns up to limit rows that follow a position, which is the zero
// value on the first page. A position is of a fixed size, such as an id or a seq.
func page[Position, Row any, Item proto.Message](
	request listRequest, fetch func(from Position, limit int32) ([]Row, error), position func(Row) Position, convert func(Row) Item,
) (items []Item, next *string, err error) {
	var from Position
	if err := decodeCursor(request, &from); err != nil {
		return nil, nil, err
	}
	limit := limitOf(request)
	rows, err := fetch(from, limit+1) // The extra row tells whether there is another page.
	if err != nil {
		return nil, nil, err
	}
	size := 0
	for i, row := range rows {
		if i == int(limit) || size >= pageBytes {
			next, err = encodeCursor(request, position(rows[i-1]))
			break
		}
		items = append(items, convert(row))
		size += proto.Size(items[i])
	}
	return items, next, err
}

func convertAll[Row, Item any](rows []Row, convert func(Row) Item) []Item {
	items := make([]Item, len(rows))
	for i, row := range rows {
		items[i] = convert(row)
	}
	return items
}

func limitOf(request listRequest) int32 { return cmp.Or(request.GetLimit(), defaultLimit) }

func encodeCursor[Position any](request listRequest, at Position) (*string, error) {
	raw, err := binary.Append(binding(request), binary.BigEndian, at)
	return new(base64.RawURLEncoding.EncodeToString(raw)), err
}

// decodeCursor leaves at as it is if the request has no cursor.
func decodeCursor[Position any](request listRequest, at *Position) error {
	if request.GetCursor() == "" {
		return nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(request.GetCursor())
	rest, ours := bytes.CutPrefix(raw, binding(request))
	if err != nil || !ours {
		return errCursor
	}
	if n, err := binary.Decode(rest, binary.BigEndian, at); err != nil || n != len(rest) {
		return errCursor
	}
	return nil
}

// binding ties a cursor to its list and filters. It catches mistakes and need not stop a forger: any
// position is one that the caller could have paged to.
func binding(request listRequest) []byte {
	filters := proto.Clone(request).ProtoReflect()
	fields := filters.Descriptor().Fields()
	filters.Clear(fields.ByName("cursor"))
	filters.Clear(fields.ByName("limit"))
	raw, _ := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(filters.Descriptor().FullName()), filters.Interface())
	sum := sha256.Sum256(raw)
	return sum[:bindingLength]
}
