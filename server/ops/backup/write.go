package backup

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/migrations"
	"example.com/bothy/server/ops/instance"
)

// partBytes is the size at which a table's part is flushed. It bounds memory, since one part is buffered.
const partBytes = 4 << 20

// Write writes a consistent snapshot of conn's instance to w. It does not block writes, and works on any
// schema version. version is that of this Bothy, for the manifest.
func Write(ctx context.Context, w io.Writer, conn *pgx.Conn, keys instance.Keys, version string) (Rows, error) {
	if err := checkReadable(ctx, conn); err != nil {
		return nil, err
	}
	tables, err := listTables(ctx, conn)
	if err != nil {
		return nil, err
	}
	snapshot, err := conn.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return nil, err
	}
	defer func() { _ = snapshot.Rollback(ctx) }()
	// Lock before the first query takes the snapshot. Table rewrites are not MVCC-safe: a table that a
	// migration rewrote after the snapshot would appear empty.
	if _, err := conn.Exec(ctx, "LOCK "+quote(slices.Sorted(maps.Keys(tables))...)+" IN ACCESS SHARE MODE;"+bulkSettings); err != nil {
		return nil, err
	}
	if err := checkKeys(ctx, conn, keys); err != nil {
		return nil, err
	}
	manifest, err := describe(ctx, conn, version)
	if err != nil {
		return nil, err
	}

	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	out := &writer{entries: tar.NewWriter(zipped), at: manifest.CreatedAt}
	err = errors.Join(
		addJSON(out, manifestEntry, manifest),
		out.add(PepperEntry, []byte(keys.Pepper.Hex().Reveal()+"\n")),
		out.add(MasterEntry, []byte(keys.Master.Hex().Reveal()+"\n")))
	if err != nil {
		return nil, err
	}
	rows := Rows{}
	for _, table := range slices.Sorted(maps.Keys(manifest.Tables)) {
		if rows[table], err = out.addTable(ctx, conn, table, manifest.Tables[table]); err != nil {
			return nil, fmt.Errorf("copy %s: %w", table, err)
		}
	}
	return rows, errors.Join(addJSON(out, rowsEntry, rows), out.entries.Close(), zipped.Close())
}

// checkKeys fails unless keys are the database's, since a backup with other keys could not be restored. It
// avoids the generated query, which selects the newest schema's columns and may fail on an older one.
func checkKeys(ctx context.Context, conn *pgx.Conn, keys instance.Keys) error {
	var pepper, master []byte
	if err := conn.QueryRow(ctx, "SELECT pepper_fingerprint, master_key_fingerprint FROM instance").Scan(&pepper, &master); err != nil {
		return fmt.Errorf("read the fingerprints of the secrets: %w", err)
	}
	return keys.Check(pepper, master)
}

func describe(ctx context.Context, conn *pgx.Conn, version string) (m Manifest, err error) {
	m = Manifest{Layout: layout, CreatedAt: time.Now().UTC(), Bothy: version, PostgreSQL: conn.PgConn().ParameterStatus("server_version")}
	if m.Schema, err = migrations.Stored(ctx, conn); err != nil {
		return m, err
	}
	if m.Tables, err = listTables(ctx, conn); err != nil {
		return m, err
	}
	m.Sequences, err = listSequences(ctx, conn)
	return m, err
}

// writer adds entries to an archive. As an [io.Writer] it takes the rows of the current table.
type writer struct {
	entries *tar.Writer
	at      time.Time

	table string
	parts int
	part  []byte
}

func (w *writer) add(name string, content []byte) error {
	err := w.entries.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o600, ModTime: w.at.Truncate(time.Second)})
	if err == nil {
		_, err = w.entries.Write(content)
	}
	return err
}

func addJSON[T Manifest | Rows](w *writer, name string, value T) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return w.add(name, append(content, '\n'))
}

func (w *writer) addTable(ctx context.Context, conn *pgx.Conn, table string, columns []string) (int64, error) {
	w.table, w.parts = table, 0
	copied, err := conn.PgConn().CopyTo(ctx, w, "COPY (SELECT "+quote(columns...)+" FROM "+quote(table)+") TO STDOUT")
	if err == nil && len(w.part) > 0 {
		err = w.endPart()
	}
	return copied.RowsAffected(), err
}

// Write buffers one row. PostgreSQL sends COPY data a row at a time, so parts end on row boundaries and
// each can be loaded separately.
func (w *writer) Write(row []byte) (int, error) {
	if w.part = append(w.part, row...); len(w.part) >= partBytes {
		return len(row), w.endPart()
	}
	return len(row), nil
}

func (w *writer) endPart() error {
	w.parts++
	err := w.add(fmt.Sprintf("%s%s/%06d", tablesFolder, w.table, w.parts), w.part)
	w.part = w.part[:0]
	return err
}
