package chat

import (
	"context"
	"regexp"
	"strings"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
)

// mention is an @ that is not escaped and not part of an address, and the handle after it.
var mention = regexp.MustCompile(`(?:^|[^\pL\pN@/\\])@([A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)`)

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
	if !mention.MatchString(content) {
		return nil
	}
	var handles []string
	seen := map[string]bool{}
	for _, match := range mention.FindAllStringSubmatch(markdown.WithoutCode(content), -1) {
		if handle := strings.ToLower(match[1]); !seen[handle] {
			seen[handle], handles = true, append(handles, handle)
		}
	}
	return handles
}
