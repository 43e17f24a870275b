package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/incoming/format/loose"
)

// body is a request body as UTF-8 text.
type body struct {
	text []byte
	// json is nil unless the text is a JSON object or array.
	json *loose.Document
}

// decode goes by the bytes and not by the content type: curl -d calls everything a form, and other
// senders call plain text JSON.
func (p Parser) decode(r Request) (body, error) {
	if strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "multipart/") {
		return body{}, fault.New(fault.UnsupportedMediaType,
			"A webhook takes no multipart bodies or files. Send JSON or plain text, with curl -d in place of -F.")
	}
	text := r.Body
	if len(text) > 0 && text[0] >= utf8.RuneSelf { // spares other bodies the copy
		var err error
		if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
			return body{}, fault.New(fault.MalformedRequest, "The body does not match its byte order mark. Send it as UTF-8.")
		}
	}
	if opensJSON(text) {
		return p.read(text)
	}
	if payload := formPayload(text); opensJSON(payload) {
		return p.read(payload)
	}
	return p.read(text)
}

func (p Parser) read(text []byte) (body, error) {
	if !utf8.Valid(text) {
		return body{}, fault.New(fault.MalformedRequest,
			fmt.Sprintf("The body is not valid UTF-8 at byte offset %d. Send it as UTF-8, uncompressed.", firstInvalid(text)))
	}
	meant := opensJSON(text)
	if !meant && !bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		return body{text: text}, nil
	}
	doc, err := loose.Parse(text, p.MaxDepth)
	if errors.Is(err, loose.ErrTooDeep) {
		return body{}, fault.New(fault.MalformedRequest,
			fmt.Sprintf("The JSON is nested deeper than http.max_json_depth (%d). Flatten it, or raise that key.", p.MaxDepth))
	}
	if syntax, ok := errors.AsType[*loose.SyntaxError](err); ok && meant {
		return body{}, fault.New(fault.MalformedRequest,
			fmt.Sprintf("The JSON is broken at byte offset %d: %s.", syntax.Offset, explain(syntax, text)))
	}
	return body{text: text, json: doc}, nil // "[backup] done" is text
}

func explain(syntax *loose.SyntaxError, text []byte) string {
	rest := text[min(syntax.Offset, int64(len(text))):]
	switch {
	case errors.Is(syntax.Cause, io.ErrUnexpectedEOF):
		return "it ends before every string, object and array is closed"
	case bytes.HasPrefix(rest, []byte("\n")), bytes.HasPrefix(rest, []byte("\r")):
		return `a raw line break (newline) inside a string. Write it as \n, or build the body with a tool such as jq`
	}
	return syntax.Error()
}

// opensJSON reports whether text can only have been meant as JSON.
func opensJSON(text []byte) bool {
	text = bytes.TrimPrefix(bytes.TrimSpace(text), []byte("["))
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// formPayload gives the value of the field "payload" of a form, or nil.
func formPayload(form []byte) []byte {
	value, ok := bytes.CutPrefix(bytes.TrimSpace(form), []byte("payload="))
	if !ok {
		_, value, _ = bytes.Cut(bytes.TrimSpace(form), []byte("&payload="))
	}
	// In unencoded JSON, "+", "%" and "&" mean themselves. No JSON begins with "{%".
	if opensJSON(value) && !bytes.HasPrefix(bytes.TrimLeft(value, "[{+"), []byte("%")) {
		return firstJSON(value)
	}
	value, _, _ = bytes.Cut(value, []byte("&"))
	if decoded, err := url.QueryUnescape(string(value)); err == nil {
		return []byte(decoded)
	}
	return value
}

// firstJSON drops the fields that follow a JSON value. It leaves broken JSON whole, to be explained.
func firstJSON(text []byte) []byte {
	d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if d.SkipValue() == nil && bytes.HasPrefix(bytes.TrimSpace(text[d.InputOffset():]), []byte("&")) {
		return text[:d.InputOffset()]
	}
	return text
}

// loggedQuery matches pairs that are set apart by spaces, where the first "&" belongs to a URL:
// level=info path=/search?q=a&page=2.
var loggedQuery = regexp.MustCompile(`^[^&]* [^&]*=[^&]*\?`)

// isForm reports whether text is a list of two or more form fields. Values may hold spaces and line
// breaks, because curl -d encodes nothing.
func isForm(text []byte) bool {
	pairs := 0
	for pair := range bytes.SplitSeq(bytes.TrimSpace(text), []byte("&")) {
		name, _, ok := bytes.Cut(pair, []byte("="))
		if !ok || len(name) == 0 || bytes.ContainsAny(name, ":/? \t\r\n") {
			return false
		}
		pairs++
	}
	return pairs >= 2 && !loggedQuery.Match(text)
}

func firstInvalid(text []byte) int {
	offset := 0
	for {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size <= 1 {
			return offset
		}
		offset += size
	}
}
