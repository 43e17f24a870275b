// Package backup copies an instance into one archive and back.
//
// The archive is a gzipped tar file that can be written and read in one pass:
//
//	manifest.json        versions, and the tables with their columns
//	token-pepper         the two secrets, as their files hold them
//	webhook-master-key
//	tables/NAME/000001   rows in COPY's text format, split into parts because tar needs each size up front
//	rows.json            the number of rows per table; written last, so a truncated archive lacks it
//
// It holds no DDL. The migrations build the schema, so it fits every PostgreSQL that Bothy supports.
package backup

import (
	"archive/tar"
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/instance"
)

// The entries of an archive.
const (
	manifestEntry = "manifest.json"
	PepperEntry   = "token-pepper"
	MasterEntry   = "webhook-master-key"
	tablesFolder  = "tables/"
	rowsEntry     = "rows.json"
)

const (
	// layout is the version of the archive format. Raise it when an older Bothy could misread an archive.
	layout = 1
	// maxSmallEntry bounds the entries that are read into memory.
	maxSmallEntry = 1 << 20
)

// Errors about the archive itself.
var (
	ErrNotBackup = errors.New("this is not a Bothy backup. Give the file as `bothy backup` wrote it, neither unpacked nor encrypted")
	ErrDamaged   = errors.New("the backup is cut short or damaged. Copy it again, or use another")
)

// Manifest describes a backup.
type Manifest struct {
	Layout    int       `json:"layout"`
	CreatedAt time.Time `json:"created_at"`
	// Bothy and PostgreSQL are the versions that made the backup, for information only. Schema is the
	// migration version, which decides whether a Bothy can restore it.
	Bothy      string `json:"bothy"`
	PostgreSQL string `json:"postgresql"`
	Schema     int64  `json:"schema"`
	// Tables holds the columns of each table.
	Tables    map[string][]string `json:"tables"`
	Sequences map[string]int64    `json:"sequences"`
}

// Rows holds the number of rows in each table.
type Rows map[string]int64

// Archive is an open backup. Its manifest and secrets have been read, and its tables have not.
type Archive struct {
	Manifest
	Keys instance.Keys

	unzipped *gzip.Reader
	entries  *tar.Reader
}

// Open reads the manifest and the secrets. The rest is streamed, so only [Archive.Restore] detects
// damage in it.
func Open(r io.Reader) (*Archive, error) {
	unzipped, err := gzip.NewReader(r)
	if errors.Is(err, gzip.ErrHeader) {
		return nil, ErrNotBackup
	}
	if err != nil {
		return nil, damaged(err)
	}
	a := &Archive{unzipped: unzipped, entries: tar.NewReader(unzipped)}
	switch first, err := a.entries.Next(); {
	case errors.Is(err, tar.ErrHeader), err == nil && first.Name != manifestEntry:
		return nil, ErrNotBackup
	case err != nil:
		return nil, damaged(err)
	}
	if a.Manifest, err = decode[Manifest](a.entries); err != nil {
		return nil, err
	}
	if a.Layout > layout {
		return nil, a.tooNew()
	}
	if a.Keys.Pepper, err = a.key(PepperEntry); err != nil {
		return nil, err
	}
	if a.Keys.Master, err = a.key(MasterEntry); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Archive) tooNew() error {
	return fmt.Errorf("the backup was made by Bothy %q, which is newer than this one. Restore it with that version or a later one", a.Bothy)
}

func (a *Archive) key(entry string) (key secret.Key, err error) {
	if header, err := a.entries.Next(); err != nil || header.Name != entry {
		return key, damaged(errors.New(entry + " is missing"))
	}
	if _, err := io.ReadFull(hex.NewDecoder(a.entries), key[:]); err != nil {
		return key, damaged(errors.New(entry + " is unreadable"))
	}
	return key, nil
}

// eachPart calls load with every part of every table, and returns the row counts recorded in the archive.
// It fails if the archive is truncated or its checksum is wrong.
func (a *Archive) eachPart(load func(table string, rows io.Reader) error) (Rows, error) {
	for {
		header, err := a.entries.Next()
		if err != nil {
			return nil, damaged(err)
		}
		if header.Name == rowsEntry {
			rows, err := decode[Rows](a.entries)
			if err != nil {
				return nil, err
			}
			return rows, a.verify()
		}
		table, _, _ := strings.Cut(strings.TrimPrefix(header.Name, tablesFolder), "/")
		if err := load(table, a.entries); err != nil {
			return nil, err
		}
	}
}

// verify reads the rest of the stream, because gzip checks its length and checksum only at the end.
func (a *Archive) verify() error {
	if _, err := io.Copy(io.Discard, a.unzipped); err != nil {
		return damaged(err)
	}
	return nil
}

func decode[T Manifest | Rows](entry io.Reader) (value T, err error) {
	if err := json.NewDecoder(io.LimitReader(entry, maxSmallEntry)).Decode(&value); err != nil {
		return value, damaged(err)
	}
	return value, nil
}

func damaged(cause error) error { return fmt.Errorf("%w (%w)", ErrDamaged, cause) }
