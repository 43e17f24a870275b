package format

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
)

// NativePost is a post in Bothy's own format. An empty member is absent.
type NativePost struct {
	ContentMD, Title, ThreadID, ClientMsgID, Key string
}

// nativeMembers are the JSON names of [NativePost.members].
var nativeMembers = [...]string{"content_md", "title", "thread_id", "client_msg_id", "key"}

func (n *NativePost) members() [len(nativeMembers)]*string {
	return [...]*string{&n.ContentMD, &n.Title, &n.ThreadID, &n.ClientMsgID, &n.Key}
}

const (
	maxKeyChars   = 255
	unknownNative = "A native post has only content_md, title, thread_id, client_msg_id and key."
)

// Native checks a post that arrived typed, by the same rules as one in JSON.
func (p Parser) Native(post NativePost) (Message, error) {
	if err := p.checkEnabled(Native); err != nil {
		return Message{Format: Native}, err
	}
	m, err := p.native(post, nil)
	m.Format = Native
	return m.redacted(), err
}

func (p Parser) nativeJSON(root loose.Value) (Message, error) {
	var (
		post  NativePost
		seen  [len(nativeMembers)]bool
		found defects
	)
	for name, value := range root.Members() {
		i := slices.IndexFunc(nativeMembers[:], name.Is)
		if i < 0 {
			if len(found) < maxDefects-len(nativeMembers) { // leaves room for the known ones
				found.add(pointerTo("", name.Text()), fault.UnknownMember, unknownNative)
			}
			continue
		}
		text, exact := value.Exact()
		switch {
		case seen[i]:
			found.add("/"+nativeMembers[i], fault.Invalid, "Send this member only once.")
		case value.Present() && value.Kind() != loose.String:
			found.add("/"+nativeMembers[i], fault.InvalidType, "Send a string.")
		case !exact:
			found.add("/"+nativeMembers[i], fault.Invalid, `A \u escape is half of a surrogate pair. Send the whole character.`)
		case text == "" && value.Present() && nativeMembers[i] == "content_md":
			found.add("/content_md", fault.Empty, "Send some text.")
		}
		*post.members()[i], seen[i] = text, true
	}
	if len(found) > 0 && firstMember(root, alertmanagerMembers) != "" {
		found = append(mixedIn(root), found...)
	}
	return p.native(post, found)
}

// native applies the rules of a post to each member that has no defect yet.
func (p Parser) native(post NativePost, found defects) (Message, error) {
	m := Message{Content: post.ContentMD, Title: strings.TrimSpace(post.Title), Key: post.Key}
	switch {
	case found.has("/content_md"):
	case m.Content == "":
		found.add("/content_md", fault.Required, "Send the message as Markdown in this member.")
	case strings.TrimSpace(m.Content) == "":
		found.add("/content_md", fault.Empty, "Send some text, not only white space.")
	case strings.IndexByte(m.Content, 0) >= 0 || !utf8.ValidString(m.Content):
		found.add("/content_md", fault.Invalid, "Send UTF-8 text without NUL characters.")
	}
	if post.Title != "" {
		found.checkLine("/title", m.Title, p.MaxTitleChars, "thread.title_max_chars")
	}
	if post.Key != "" {
		found.checkLine("/key", m.Key, maxKeyChars, "a key can be")
	}
	var ok bool
	if m.ThreadID, ok = optionalUUID(post.ThreadID); !ok {
		found.add("/thread_id", fault.Invalid, "Send the id of a thread, which is a UUID.")
	}
	m.ClientMsgID, ok = optionalUUID(post.ClientMsgID)
	if post.ClientMsgID != "" && (!ok || m.ClientMsgID.Version() != 7 || m.ClientMsgID.Variant() != uuid.RFC4122) {
		found.add("/client_msg_id", fault.NotUUIDv7, "Send a UUID of version 7, or put any other id in the header Idempotency-Key.")
	}
	if err := found.err(); err != nil {
		return Message{}, err
	}
	if len(m.Content) > p.MaxContentBytes {
		return Message{}, fault.TooLarge("content_md", "message.max_content_bytes", int64(p.MaxContentBytes))
	}
	return m, nil
}

func (d *defects) checkLine(pointer, line string, maxChars int, limitName string) {
	switch {
	case d.has(pointer):
	case strings.TrimSpace(line) == "":
		d.add(pointer, fault.Empty, "Send some text, or leave the member out.")
	case !utf8.ValidString(line) || strings.ContainsFunc(line, markdown.IsControl):
		d.add(pointer, fault.Invalid, "Send one line without control or bidirectional formatting characters.")
	case utf8.RuneCountInString(line) > maxChars:
		d.add(pointer, fault.TooLong, fmt.Sprintf("This is longer than %s (%d characters). Shorten it.", limitName, maxChars))
	}
}

func optionalUUID(s string) (uuid.UUID, bool) {
	if s == "" {
		return uuid.Nil, true
	}
	id, err := uuid.Parse(s)
	return id, err == nil
}
