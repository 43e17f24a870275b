package format_test

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/incoming/format"
)

var update = flag.Bool("update", false, "write the golden files again")

var parser = format.Parser{Enabled: format.Names(), MaxContentBytes: 65536, MaxTitleChars: 200, MaxDepth: 64}

type sample struct {
	File    string            `json:"file"`
	Headers map[string]string `json:"headers"`
	Format  string            `json:"format"`
}

func samples(t testing.TB) []sample {
	var all []sample
	if err := json.Unmarshal([]byte(read(t, "testdata/senders/index.json")), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func (s sample) name() string { return strings.TrimSuffix(filepath.Base(s.File), filepath.Ext(s.File)) }

func (s sample) request(t testing.TB) format.Request {
	r := request(read(t, "testdata/senders/"+s.File))
	for name, value := range s.Headers {
		r.Header.Set(name, value)
	}
	return r
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// request takes headers as pairs of name and value.
func request(body string, headers ...string) format.Request {
	r := format.Request{Body: []byte(body), Header: http.Header{}}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func compile(t testing.TB, source string) *format.Program {
	t.Helper()
	program, err := format.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func TestSenders(t *testing.T) {
	for _, s := range samples(t) {
		t.Run(s.name(), func(t *testing.T) {
			m, err := parser.Parse(s.request(t), nil)
			if status, refused := strings.CutPrefix(s.Format, "refused: "); refused {
				if err == nil || strconv.Itoa(fault.From(err).Code.Status()) != status {
					t.Fatalf("got %v, want status %s", err, status)
				}
				return
			}
			if s.Format == "template" {
				if !fault.Is(err, fault.ValidationFailed) || !strings.Contains(err.Error(), "template") {
					t.Fatalf("without a template: got %v, want a refusal that points to templates", err)
				}
				m, err = parser.Parse(s.request(t), compile(t, read(t, "testdata/templates/"+s.name()+".cel")))
			}
			if err != nil || string(m.Format) != s.Format {
				t.Fatalf("got format %q and error %v, want %s", m.Format, err, s.Format)
			}
			golden := "testdata/golden/" + s.name() + ".md"
			if *update {
				if err := os.WriteFile(golden, []byte(m.Content), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want := read(t, golden); m.Content != want {
				t.Errorf("got\n%s\n\nwant\n%s", m.Content, want)
			}
		})
	}
}
