// Package input reads what people type, pipe and save: text, secrets and times.
package input

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/markdown"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// maxBytes limits what is read, so that an endless pipe cannot exhaust memory.
const maxBytes = 32 << 20

// Invalidf returns a validation error, for input that the user must correct.
func Invalidf(format string, args ...any) error {
	return fault.New(fault.ValidationFailed, fmt.Sprintf(format, args...))
}

// Bytes returns the content of a file, without its byte order mark.
func Bytes(ctx context.Context, path string) ([]byte, error) {
	content, err := interruptible(ctx, func() (_ []byte, err error) {
		file := os.Stdin
		if path != Stdin {
			if file, err = os.Open(path); err != nil {
				return nil, err
			}
			defer file.Close()
		}
		return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, Invalidf("%v", err)
	case len(content) > maxBytes:
		return nil, Invalidf("There are more than %d MiB in %s. Send less.", maxBytes>>20, NameOf(path))
	}
	return content, nil
}

// Text returns the content of a UTF-8 file with its line endings normalised and trailing newlines removed.
func Text(ctx context.Context, path string) (string, error) {
	content, err := Bytes(ctx, path)
	if err != nil {
		return "", err
	}
	if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return "", Invalidf("The text in %s is not UTF-8. Save it as UTF-8.", NameOf(path))
	}
	return strings.TrimRight(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), "\n"), nil
}

// NameOf returns what an error message calls the file at path.
func NameOf(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// escapes matches ANSI escape sequences: CSI, OSC and the short forms.
var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])`)

// Plain turns the output of a program into text for a message. The first line keeps its indentation.
func Plain(output string) string {
	text := markdown.Clean(escapes.ReplaceAllString(strings.ToValidUTF8(output, "\uFFFD"), ""))
	return strings.TrimRight(strings.TrimLeft(text, "\n"), " \t\n")
}

// interruptible returns when ctx ends, even though read cannot be cancelled. The goroutine leaks, but the
// process exits soon after.
func interruptible(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var (
		content []byte
		done    = make(chan error, 1)
	)
	go func() {
		var err error
		content, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return content, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
