package format

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/base/template"
)

// Program is a checked template. It is safe for concurrent use.
type Program struct{ expression *template.Program }

// Compile checks a template before it is saved. Its errors are [*fault.Error] at /template.
func Compile(source string) (*Program, error) {
	source = strings.TrimPrefix(source, "\ufeff")
	switch {
	case strings.TrimSpace(source) == "":
		return nil, fault.At("/template", fault.Empty, "Send a CEL expression, such as escape(body.message).")
	case len(source) > template.MaxSourceBytes:
		return nil, fault.At("/template", fault.TooLong, fmt.Sprintf("A template has at most %d bytes. Shorten it.", template.MaxSourceBytes))
	case !utf8.ValidString(source) || strings.ContainsRune(source, 0):
		return nil, fault.At("/template", fault.Invalid, "Send UTF-8 text without NUL characters.")
	}
	expression, err := template.Compile(source)
	if err != nil {
		return nil, fault.At("/template", fault.Invalid, "The template is not valid: "+quotable(err.Error()))
	}
	return &Program{expression}, nil
}

func (p Parser) template(t *Program, b body, header http.Header) (Message, error) {
	f, _ := forgeOf(header)
	view := templateView{maxString: p.MaxContentBytes + utf8.UTFMax, hideVariables: f.name == GitLab}
	input := view.value(b.json.Root())
	if b.json == nil {
		input = view.text(string(b.text))
	}
	result, err := t.expression.Run(input, templateHeaders(header))
	if err != nil {
		return Message{}, templateFailure(quotable(err.Error()))
	}
	if result.Ignored != "" {
		return Message{Ignored: "The template ignores this body: " + quotable(result.Ignored)}, nil
	}

	var post NativePost
	for _, name := range slices.Sorted(maps.Keys(result.Members)) {
		i := slices.Index(nativeMembers[:], name)
		if i < 0 {
			return Message{}, templateFailure(fmt.Sprintf("it gives the member %q. %s", quotable(name), unknownNative))
		}
		*post.members()[i] = result.Members[name]
	}
	// The text comes from a foreign body, so it is mended where a native post would be refused.
	post.ContentMD = markdown.Shorten(strings.TrimSpace(markdown.Clean(post.ContentMD)), p.MaxContentBytes)
	post.Title = plainLine(post.Title, p.MaxTitleChars)
	if post.ContentMD == "" {
		return Message{}, templateFailure(`it gives no text. To drop a body on purpose, give ignore("why").`)
	}
	m, err := p.native(post, nil)
	if err != nil {
		return Message{}, templateFailure("in its result, " + fault.From(err).Detail)
	}
	return m, nil
}

func templateFailure(why string) error {
	return fault.At("", TemplateFailed, "The webhook's template fails on this body: "+why)
}
