package chat

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
)

// mentions returns the principals that content mentions, in order, if its author may know of them.
func (s *Service) mentions(ctx context.Context, author authz.Actor, content string) ([]ids.ID, error) {
	handles := mentionedHandles(content)
	if len(handles) == 0 {
		return nil, nil
	}
	return identity.Find(ctx, s.log, author, handles)
}

// mentionedHandles returns each handle that follows an @ outside code, once.
func mentionedHandles(content string) []string {
	if !strings.Contains(content, "@") {
		return nil
	}
	var handles []string
	seen := map[string]bool{}
	// A regular expression would take over ten milliseconds for a long message.
	text := markdown.WithoutCode(content)
	for at := range len(text) {
		if text[at] != '@' {
			continue
		}
		if handle := strings.ToLower(handleAt(text, at)); handle != "" && !seen[handle] {
			seen[handle], handles = true, append(handles, handle)
		}
	}
	return handles
}

// handleAt returns the handle after the @ at an offset, or nothing if that is escaped or part of an address.
func handleAt(text string, at int) string {
	const punctuation = "._-"
	if before, _ := utf8.DecodeLastRuneInString(text[:at]); unicode.IsLetter(before) || unicode.IsNumber(before) || strings.ContainsRune(`@/\`, before) {
		return ""
	}
	handle := text[at+1:]
	if end := strings.IndexFunc(handle, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(punctuation, r)
	}); end >= 0 {
		handle = handle[:end]
	}
	if strings.IndexAny(handle, punctuation) == 0 {
		return ""
	}
	return strings.TrimRight(handle, punctuation)
}
