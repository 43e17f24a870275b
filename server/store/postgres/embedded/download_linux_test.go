package embedded

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

// mirror stands in for the download host, on loopback.
type mirror struct {
	*httptest.Server
	t       *testing.T
	archive []byte
	// program is this test binary with the archive's checksum in place of the pinned ones.
	program string
	cache   string

	fault    atomic.Pointer[http.HandlerFunc]
	requests atomic.Int32
}

// pin matches an entry in the list of archives that is compiled into the binary.
var pin = regexp.MustCompile(`"(postgresql-[\w.-]+)\.tar\.gz": \{\s*"sha256": "([0-9a-f]{64})"`)

// installed returns a script that runs the program of its own name from the PostgreSQL that the other tests
// use. A copy of the program would not find its libraries and data files.
func installed(t *testing.T) string {
	return fmt.Sprintf("#!/bin/sh\nexec '%s'/\"${0##*/}\" \"$@\"\n", must(FindBinaries(t.Context(), 0)))
}

// newMirror serves an archive in which each program is the given script. Bothy has no setting that overrides a
// checksum, and should have none, so the test edits the pins in a copy of its own binary.
func newMirror(t *testing.T, script string) *mirror {
	m, self := &mirror{t: t, cache: filepath.Join(openDir(t), "cache")}, must(os.ReadFile(os.Args[0]))
	pins := pin.FindAllSubmatch(self, -1)

	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, pin := range pins { // An archive's top folder has its name, which depends on the platform.
		if !bytes.Contains(pin[1], []byte(releases[newestMajor])) {
			continue
		}
		for _, program := range []string{"postgres", "initdb", "pg_ctl", "psql", "createdb"} {
			check(t, files.WriteHeader(&tar.Header{Name: string(pin[1]) + "/bin/" + program, Mode: 0o755, Size: int64(len(script))}))
			must(files.Write([]byte(script)))
		}
	}
	check(t, files.Close())
	check(t, zipped.Close())
	m.archive = archive.Bytes()
	for _, pin := range pins {
		copy(pin[2], fmt.Sprintf("%x", sha256.Sum256(m.archive)))
	}
	m.program = install(t, self)

	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		if fault := m.fault.Load(); fault != nil {
			(*fault)(w, r)
			return
		}
		_, _ = w.Write(m.archive)
	}))
	t.Cleanup(m.Close)
	return m
}

// launch starts a server on dataDir in a process that finds no PostgreSQL installed.
func (m *mirror) launch(dataDir string) parent {
	return launch(m.t, nil, m.program, parentVariable+"="+dataDir, mirrorVariable+"="+m.URL, cacheVariable+"="+m.cache, "PATH=")
}

func TestProcessesShareOneDownloadAndThenNeedNoNetwork(t *testing.T) {
	t.Parallel()
	m := newMirror(t, installed(t))
	slow := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(500 * time.Millisecond) // The other process gets to ask meanwhile.
		_, _ = w.Write(m.archive)
	})
	m.fault.Store(&slow)
	dir := t.TempDir()
	for _, p := range []parent{m.launch(dir), m.launch(t.TempDir())} {
		url, err := p.result()
		check(t, err)
		remember(t, url)
		p.stop()
	}
	if n := m.requests.Load(); n != 1 {
		t.Errorf("the archive was requested %d times", n)
	}
	for _, lock := range must(filepath.Glob(filepath.Join(m.cache, "*.lock"))) {
		if mode := must(os.Stat(lock)).Mode(); mode&0o077 != 0 {
			t.Errorf("another user can take %s, which has mode %v", lock, mode)
		}
	}

	m.Close()
	url, err := m.launch(dir).result()
	check(t, err)
	recall(t, url)
}

func TestFailedDownloadIsExplainedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	m, dir := newMirror(t, installed(t)), t.TempDir()
	for want, fault := range map[string]http.HandlerFunc{
		"HTTP 404":         http.NotFound,
		"SHA-256 mismatch": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(append(bytes.Clone(m.archive), 0)) },
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(m.archive)))
			_, _ = w.Write(m.archive[:len(m.archive)/2])
		},
	} {
		m.fault.Store(&fault)
		_, err := m.launch(dir).result()
		wantError(t, err, "download failed", want, "database.url")
		for _, entry := range must(os.ReadDir(m.cache)) {
			if filepath.Ext(entry.Name()) != ".lock" {
				t.Errorf("%s: the cache holds %s", want, entry.Name())
			}
		}
	}
	m.fault.Store(nil)
	_, err := m.launch(dir).result()
	check(t, err)
}

func TestDownloadThatCannotRunSaysWhatItNeeds(t *testing.T) {
	t.Parallel()
	for cause, script := range map[string]string{
		// An old glibc has a loader, which names the version that it lacks. A musl system has no such loader.
		"GLIBC_2.36":   "#!/bin/sh\necho 'libc.so.6: version GLIBC_2.36 not found' >&2\nexit 1\n",
		"no such file": "#!/lib64/no-such-loader.so\n",
	} {
		_, err := newMirror(t, script).launch(t.TempDir()).result()
		wantError(t, err, "needs glibc 2.36", cause, "database.url")
	}
}
