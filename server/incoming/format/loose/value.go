package loose

import (
	"bytes"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Kind is the JSON type of a [Value].
type Kind uint8

// The kinds. A missing value is Null too.
const (
	Null Kind = iota
	Bool
	Number
	String
	Object
	Array
)

// Value is a place in a [Document]. The zero Value is absent.
type Value struct {
	doc *Document
	at  uint32
}

// Kind is v's type.
func (v Value) Kind() Kind {
	if v.doc == nil {
		return Null
	}
	switch v.doc.text[v.doc.tokens[v.at].start] {
	case 'n':
		return Null
	case 't', 'f':
		return Bool
	case '"':
		return String
	case '{':
		return Object
	case '[':
		return Array
	}
	return Number
}

// Present reports whether v is there and not null.
func (v Value) Present() bool { return v.Kind() != Null }

// Or gives v if it is present, and else other.
func (v Value) Or(other Value) Value {
	if v.Present() {
		return v
	}
	return other
}

// Get follows member names down from v. Of members with the same name the last counts.
func (v Value) Get(path ...string) Value {
	for _, want := range path {
		var found Value
		for name, member := range v.Members() {
			if name.Is(want) {
				found = member
			}
		}
		v = found
	}
	return v
}

// Text gives the string, number or boolean at path as text, and anything else as the empty string.
func (v Value) Text(path ...string) string {
	text, _ := v.Get(path...).scalar()
	return string(text)
}

// Exact is v's text, and whether that is what the sender wrote: half a surrogate pair is replaced.
func (v Value) Exact() (string, bool) {
	text, exact := v.scalar()
	return string(text), exact
}

// Is reports whether v's text is s.
func (v Value) Is(s string) bool {
	text, _ := v.scalar()
	return string(text) == s
}

// Int gives the whole number at path, be it written as a number or a string, or else zero.
func (v Value) Int(path ...string) int {
	n, _ := strconv.ParseInt(strings.TrimSuffix(v.Text(path...), ".0"), 10, 32) // out of range gives the nearest bound
	return int(n)
}

// True reports whether the value at path is true, be it written as a boolean, a number or a string.
func (v Value) True(path ...string) bool {
	b, _ := strconv.ParseBool(v.Text(path...))
	return b
}

// Members yields the name and value of each member of an object, in the sender's order.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if v.Kind() != Object {
			return
		}
		for at := v.at + 1; at < v.doc.tokens[v.at].end; {
			member := Value{v.doc, at + 1}
			if !yield(Value{v.doc, at}, member) {
				return
			}
			at = member.after()
		}
	}
}

// Items yields the items of an array. An object yields itself, for senders that leave out the
// brackets around a single item.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() == Object {
			yield(v)
		}
		if v.Kind() != Array {
			return
		}
		for item := (Value{v.doc, v.at + 1}); item.at < v.doc.tokens[v.at].end && yield(item); {
			item.at = item.after()
		}
	}
}

// Len counts what [Value.Items] yields.
func (v Value) Len() int {
	n := 0
	for range v.Items() {
		n++
	}
	return n
}

func (v Value) after() uint32 {
	if v.Kind() >= Object {
		return v.doc.tokens[v.at].end
	}
	return v.at + 1
}

func (v Value) scalar() (text []byte, exact bool) {
	kind := v.Kind()
	if kind == Null || kind >= Object {
		return nil, true
	}
	t := v.doc.tokens[v.at]
	raw := v.doc.text[t.start:t.end]
	switch {
	case kind != String:
		return raw, true
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1], true
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw)
	return text, err == nil
}
