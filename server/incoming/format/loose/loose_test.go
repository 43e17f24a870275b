package loose_test

import (
	"errors"
	"reflect"
	"strconv"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/bothy/server/incoming/format/loose"
)

// FuzzAgreesWithDecoding compares the index with what the JSON library decodes.
func FuzzAgreesWithDecoding(f *testing.F) {
	for _, seed := range []string{` {"a" : [1, -2.5e3, true, null, {}, []], "\u0062\n": {"c":"\ud83d\udd25"}} `, `[[],[[]],0]`, `"a"`, `{"a":}`, `[1] 2`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !utf8.Valid(text) {
			return
		}
		doc, err := loose.Parse(text, 100)
		defer doc.Release()
		valid := jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		if !errors.Is(err, loose.ErrTooDeep) && valid != (err == nil) {
			t.Fatalf("valid is %t, but the error is %v", valid, err)
		}
		var want any
		if err == nil && json.Unmarshal(text, &want) == nil && !reflect.DeepEqual(decode(doc.Root()), want) {
			t.Fatalf("got %v, want %v", decode(doc.Root()), want)
		}
	})
}

func decode(v loose.Value) any {
	switch v.Kind() {
	case loose.Bool:
		return v.True()
	case loose.Number:
		n, _ := strconv.ParseFloat(v.Text(), 64)
		return n
	case loose.String:
		return v.Text()
	case loose.Array:
		items := []any{}
		for item := range v.Items() {
			items = append(items, decode(item))
		}
		return items
	case loose.Object:
		members := map[string]any{}
		for name := range v.Members() {
			members[name.Text()] = decode(v.Get(name.Text()))
		}
		return members
	}
	return nil
}
