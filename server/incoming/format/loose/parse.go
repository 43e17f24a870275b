// Package loose reads JSON whose shape the sender decides.
//
// Decoding into structs refuses a whole body for one member of an unexpected type. Here a body is
// checked and indexed in one pass, and a [Value] that is missing, null or of another type reads as
// empty, so a format takes what it knows and never sees the rest.
package loose

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooDeep reports nesting past the limit given to [Parse].
var ErrTooDeep = errors.New("nested too deeply")

// SyntaxError reports where and why a text is not JSON.
type SyntaxError struct {
	Offset int64
	Cause  error
}

// Error gives the cause.
func (e *SyntaxError) Error() string { return e.Cause.Error() }

// Document is an indexed JSON text.
type Document struct {
	text   []byte
	tokens []token
	open   []int // the containers that the decoder is inside of

	input   bytes.Buffer
	decoder jsontext.Decoder
}

// token is a value or the name of a member. For an object or array, end is the index of the first
// token after it; otherwise it is an offset into the text, as start always is.
type token struct{ start, end uint32 }

// maxPooledTokens keeps one large body from holding on to its memory.
const maxPooledTokens = 1 << 10

var documents = sync.Pool{New: func() any { return new(Document) }}

// Parse indexes text, which must be valid UTF-8 and stay unchanged while the document is in use.
// It fails with a [*SyntaxError] or [ErrTooDeep].
func Parse(text []byte, maxDepth int) (*Document, error) {
	if int64(len(text)) > math.MaxUint32 {
		return nil, &SyntaxError{Offset: math.MaxUint32, Cause: errors.New("text too long")}
	}
	d := documents.Get().(*Document)
	d.text, d.tokens, d.open, d.input = text, d.tokens[:0], d.open[:0], *bytes.NewBuffer(text)
	// Senders that cut text in UTF-16 leave half a surrogate pair, which is no reason to lose it.
	d.decoder.Reset(&d.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err := d.index(maxDepth); err != nil {
		d.Release()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, &SyntaxError{Offset: syntax.ByteOffset, Cause: syntax.Err}
		}
		return nil, err
	}
	return d, nil
}

func (d *Document) index(maxDepth int) error {
	for len(d.tokens) == 0 || len(d.open) > 0 {
		if err := d.next(); errors.Is(err, io.EOF) {
			return &SyntaxError{Offset: int64(len(d.text)), Cause: io.ErrUnexpectedEOF}
		} else if err != nil {
			return err
		}
		if len(d.open) > maxDepth {
			return ErrTooDeep
		}
	}
	if rest := bytes.TrimLeft(d.text[d.decoder.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return &SyntaxError{Offset: int64(len(d.text) - len(rest)), Cause: errors.New("more text after the end of the JSON value")}
	}
	return nil
}

func (d *Document) next() error {
	start := d.decoder.InputOffset()
	read, err := d.decoder.ReadToken()
	if err != nil {
		return err
	}
	switch read.Kind() {
	case '}', ']':
		last := len(d.open) - 1
		d.tokens[d.open[last]].end = uint32(len(d.tokens))
		d.open = d.open[:last]
		return nil
	case '{', '[':
		d.open = append(d.open, len(d.tokens))
	}
	for c := d.text[start]; c <= ' ' || c == ',' || c == ':'; c = d.text[start] {
		start++
	}
	if len(d.tokens) == cap(d.tokens) { // append grows large slices in small steps
		d.tokens = slices.Grow(d.tokens, len(d.tokens))
	}
	d.tokens = append(d.tokens, token{uint32(start), uint32(d.decoder.InputOffset())})
	return nil
}

// Root is the outermost value. That of a nil document is absent.
func (d *Document) Root() Value { return Value{doc: d} }

// Release lets the next [Parse] use d's memory. Its values end with it; strings taken from them stay.
func (d *Document) Release() {
	if d != nil && cap(d.tokens) <= maxPooledTokens {
		d.text, d.input = nil, bytes.Buffer{}
		d.decoder.Reset(&d.input)
		documents.Put(d)
	}
}
