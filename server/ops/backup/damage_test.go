package backup_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/backup"
	"example.com/bothy/server/servertest"
)

// repack returns a well-formed archive in which edit has changed one entry. An empty result drops it.
func repack(t testing.TB, archive []byte, entry string, edit func(string) string) []byte {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		t.Fatal(err)
	}
	var result bytes.Buffer
	zipped := gzip.NewWriter(&result)
	in, out := tar.NewReader(unzipped), tar.NewWriter(zipped)
	for header, err := in.Next(); err == nil; header, err = in.Next() {
		content, _ := io.ReadAll(in)
		if header.Name == entry {
			content = []byte(edit(string(content)))
		}
		if header.Size = int64(len(content)); header.Size > 0 {
			_ = out.WriteHeader(header)
			_, _ = out.Write(content)
		}
	}
	if err := errors.Join(out.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return result.Bytes()
}

func TestABadArchiveLeavesNothingBehind(t *testing.T) {
	whole := take(t, servertest.Start(t).Config)
	flip := func(at int) []byte {
		changed := slices.Clone(whole)
		changed[at] ^= 0x10
		return changed
	}
	drop := func(string) string { return "" }
	set := func(member, value string) []byte {
		return repack(t, whole, "manifest.json", func(manifest string) string {
			return regexp.MustCompile(`"`+member+`": [^,]+`).ReplaceAllString(manifest, `"`+member+`": `+value)
		})
	}
	unzipped, _ := gzip.NewReader(bytes.NewReader(whole))
	unpacked, _ := io.ReadAll(unzipped)

	const damaged, foreign, newer = "cut short or damaged", "not a Bothy backup", "newer than this one"
	s := newSite(t)
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"empty":                {nil, damaged},
		"cut in the manifest":  {whole[:100], damaged},
		"cut in a table":       {whole[:len(whole)*3/4], damaged},
		"cut in the checksum":  {whole[:len(whole)-1], damaged},
		"a bit of a table":     {flip(len(whole) * 3 / 4), damaged},
		"a bit of the sum":     {flip(len(whole) - 6), damaged},
		"without a table":      {repack(t, whole, "tables/logins/000001", drop), damaged},
		"without its end":      {repack(t, whole, "rows.json", drop), damaged},
		"without a secret":     {repack(t, whole, backup.MasterEntry, drop), damaged},
		"with another secret":  {repack(t, whole, backup.PepperEntry, func(string) string { return secret.NewKey().Hex().Reveal() }), damaged},
		"with a dangling key":  {repack(t, whole, "tables/logins/000001", func(row string) string { return "f" + row[1:] }), "foreign key"},
		"text":                 {[]byte("-- PostgreSQL database dump\n"), foreign},
		"unpacked":             {unpacked, foreign},
		"another tar file":     {repack(t, whole, "manifest.json", drop), foreign},
		"a newer schema":       {set("schema", "100000"), newer},
		"a newer layout":       {set("layout", "100000"), newer},
		"from after the clock": {set("created_at", `"2200-01-01T00:00:00Z"`), "clock"},
	} {
		t.Run(name, func(t *testing.T) {
			s := site{t, s.cfg}
			_, err := s.restore(c.archive)
			wantError(t, err, c.want)
			s.wantUntouched()
		})
	}

	ctx, interrupt := context.WithCancel(t.Context())
	half := len(whole) * 3 / 4
	_, err := s.restoreFrom(ctx, io.MultiReader(iotest.OneByteReader(bytes.NewReader(whole[:half])), interrupting{interrupt}, bytes.NewReader(whole[half:])))
	if err == nil {
		t.Error("an interrupted restore succeeded")
	}
	s.wantUntouched()

	// What a killed restore leaves is not in the way of the next.
	query(t, s.cfg, "CREATE SCHEMA bothy_restoring; CREATE TABLE bothy_restoring.log_head ()")
	s.mustRestore(whole)
}

type interrupting struct{ interrupt func() }

func (i interrupting) Read([]byte) (int, error) {
	i.interrupt()
	return 0, io.EOF
}

func FuzzOpen(f *testing.F) {
	key := strings.Repeat("ab", 32)
	f.Add(`{"layout": 1, "tables": {"messages": ["id"]}}`, key)
	f.Add(`[`, "EXAMPLE")
	f.Fuzz(func(t *testing.T, manifest, pepper string) {
		var archive bytes.Buffer
		zipped, _ := gzip.NewWriterLevel(&archive, gzip.HuffmanOnly)
		out := tar.NewWriter(zipped)
		for _, entry := range [][2]string{{"manifest.json", manifest}, {backup.PepperEntry, pepper}, {backup.MasterEntry, key}} {
			_ = out.WriteHeader(&tar.Header{Name: entry[0], Size: int64(len(entry[1]))})
			_, _ = io.WriteString(out, entry[1])
		}
		_, _ = out.Close(), zipped.Close()
		opened, err := backup.Open(&archive)
		if err == nil && !strings.HasPrefix(strings.ToLower(pepper), opened.Keys.Pepper.Hex().Reveal()) {
			t.Errorf("%q was read as another key", pepper)
		}
		if err != nil && !errors.Is(err, backup.ErrDamaged) && !strings.Contains(err.Error(), "newer") {
			t.Errorf("an error without advice: %v", err)
		}
	})
}
