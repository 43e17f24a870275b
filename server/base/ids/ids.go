// Package ids is the type of every identifier: a UUID, of version 7 when Bothy draws it.
package ids

import (
	"crypto/sha256"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
)

// ID identifies something. The zero ID means none: it is NULL in the database and empty as text.
type ID [16]byte

// None is the zero ID.
var None ID

// Buffering random bytes makes New faster, and is safe because ids are not secrets.
func init() { uuid.EnableRandPool() }

// New draws an ID. IDs from one process sort in the order in which they were drawn.
func New() ID { return ID(uuid.Must(uuid.NewV7())) }

// Of parses text, and returns [None] if it is not a UUID.
func Of(text string) ID {
	u, err := uuid.Parse(text)
	if err != nil {
		return None
	}
	return ID(u)
}

// Derive folds a key of any length into an ID.
func Derive(key string) ID {
	sum := sha256.Sum256([]byte(key))
	return ID(sum[:16])
}

// IsZero reports whether id is [None].
func (id ID) IsZero() bool { return id == None }

// IsV7 reports whether id is a UUID of version 7.
func (id ID) IsV7() bool {
	return uuid.UUID(id).Version() == 7 && uuid.UUID(id).Variant() == uuid.RFC4122
}

// String returns the canonical form, or "" for [None].
func (id ID) String() string {
	if id.IsZero() {
		return ""
	}
	return uuid.UUID(id).String()
}

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*id = None
		return nil
	}
	return (*uuid.UUID)(id).UnmarshalText(text)
}

// UUIDValue implements [pgtype.UUIDValuer].
func (id ID) UUIDValue() (pgtype.UUID, error) {
	return pgtype.UUID{Bytes: id, Valid: !id.IsZero()}, nil
}

// ScanUUID implements [pgtype.UUIDScanner].
func (id *ID) ScanUUID(v pgtype.UUID) error {
	*id = v.Bytes
	return nil
}
