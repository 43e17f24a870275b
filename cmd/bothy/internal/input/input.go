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

// maxBytes bounds what is read, so that an endless pipe is refused and does not fill the memory.
const maxBytes = 32 << 20

// Mistake returns the error for something that the user has to type or save differently.
func Mistake(format string, args ...any) error {
	return fault.New(fault.ValidationFailed, fmt.Sprintf(format, args...))
}

// Bytes returns the content of a file, without its byte order mark.
func Bytes(ctx context.Context, path string) ([]byte, error) {
	content, err := unlessInterrupted(ctx, func() (_ []byte, err error) {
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
		return nil, Mistake("%v", err)
	case len(content) > maxBytes:
		return nil, Mistake("There are more than %d MiB in %s. Send less.", maxBytes>>20, NameOf(path))
	}
	return content, nil
}

// Text returns the content of a text file, with "\n" at the end of each line but the last.
func Text(ctx context.Context, path string) (string, error) {
	content, err := Bytes(ctx, path)
	if err != nil {
		return "", err
	}
	if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return "", Mistake("The text in %s is not UTF-8. Save it as UTF-8.", NameOf(path))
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

// escapes matches what programs write for a terminal: control sequences, titles and links, and the rest.
var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])`)

// Plain turns the output of a program into text for a message. The first line keeps its indentation.
func Plain(output string) string {
	text := markdown.Clean(escapes.ReplaceAllString(strings.ToValidUTF8(output, "\uFFFD"), ""))
	return strings.TrimRight(strings.TrimLeft(text, "\n"), " \t\n")
}

// unlessInterrupted gives up on a read that cannot be cancelled. The process ends soon after.
func unlessInterrupted(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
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
