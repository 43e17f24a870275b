package format_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/bothy/server/incoming/format"
)

func benchmark(b *testing.B, r format.Request, program *format.Program) {
	b.SetBytes(int64(len(r.Body)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := parser.Parse(r, program); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkNative(b *testing.B) {
	benchmark(b, request(`{"content_md":"`+strings.Repeat("Backup done. ", 20)+`"}`, "Content-Type", "application/json"), nil)
}

func BenchmarkAlerts(b *testing.B) {
	for _, n := range []int{1, 500, 5000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) { benchmark(b, request(storm(n)), nil) })
	}
}

func BenchmarkTemplate(b *testing.B) {
	benchmark(b, request(read(b, "testdata/senders/written/flux-generic.json")), compile(b, read(b, "testdata/templates/flux-generic.cel")))
}

// BenchmarkHostile repeats what makes a careless parser search again. A shape is linear if its rate
// is the same at both sizes.
func BenchmarkHostile(b *testing.B) {
	type shape struct{ before, piece, after string }
	shapes := []shape{
		{"a", "1.", ""}, {"a", " -", ""}, {"a", "&a", ""}, {"a", "\n", "a"}, {"a", "&a=b", " a"},
		{`{"text":"a","pad":[`, "0,", "0]}"},
		{`{"text":"a","attachments":[`, "{},", "{}]}"},
		{`{"attachments":[{"fields":[`, `{"value":1},`, "{}]}]}"},
		{`{"attachments":[{"title":"`, "<", `"}]}`},
		{`{"blocks":[{"type":"table","rows":[[`, "1,", "1],[1]]}]}"},
		{`{"status":"firing","alerts":[`, `{"status":"firing","labels":{}},`, `{"status":"firing","labels":{}}]}`},
		{`{"status":"firing","alerts":[{"status":"firing","labels":{`, `"a":"",`, `"b":""}}]}`},
	}
	for _, piece := range []string{"<", "*a ", "`a``", "```a", "](<", "http://", "http://.", "&amp;", ":", `\n>`, "<@a>", "~"} {
		shapes = append(shapes, shape{`{"text":"a`, piece, `"}`})
	}
	for i, s := range shapes {
		for _, size := range []int{1 << 20, 8 << 20} {
			b.Run(fmt.Sprintf("%d/%dMiB", i, size>>20), func(b *testing.B) {
				benchmark(b, request(s.before+strings.Repeat(s.piece, size/len(s.piece))+s.after), nil)
			})
		}
	}
}
