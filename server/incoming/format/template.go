package format

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"example.com/bothy/server/fault"
	"example.com/bothy/server/incoming/format/expr"
	"example.com/bothy/server/incoming/format/loose"
	"example.com/bothy/server/incoming/format/markdown"
)

// Program is a checked template. It is safe for concurrent use.
type Program struct{ expression *expr.Program }

// Compile checks a template before it is saved. Its errors are [*fault.Error] at /template.
func Compile(source string) (*Program, error) {
	source = strings.TrimPrefix(source, "\ufeff")
	switch {
	case strings.TrimSpace(source) == "":
		return nil, fault.At("/template", fault.Empty, "Send a CEL expression, such as escape(body.message).")
	case len(source) > expr.MaxSourceBytes:
		return nil, fault.At("/template", fault.TooLong, fmt.Sprintf("A template has at most %d bytes. Shorten it.", expr.MaxSourceBytes))
	case !utf8.ValidString(source) || strings.ContainsRune(source, 0):
		return nil, fault.At("/template", fault.Invalid, "Send UTF-8 text without NUL characters.")
	}
	expression, err := expr.Compile(source)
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

// templateView makes a body into what a template may see of it.
type templateView struct {
	// maxString is a little more than a message can show, so that a cut is still marked.
	maxString int
	// hideVariables drops GitLab's CI variables, whose values are often secrets.
	hideVariables bool
}

func (t templateView) text(s string) ref.Val {
	return types.String(markdown.Shorten(redact(s), t.maxString))
}

func (t templateView) value(v loose.Value) ref.Val {
	switch v.Kind() {
	case loose.Bool:
		return types.Bool(v.True())
	case loose.Number:
		if n, err := strconv.ParseInt(v.Text(), 10, 64); err == nil {
			return types.Int(n)
		}
		n, _ := strconv.ParseFloat(v.Text(), 64) // out of range gives infinity
		return types.Double(n)
	case loose.String:
		return t.text(v.Text())
	case loose.Array:
		items := make([]ref.Val, 0, v.Len())
		for item := range v.Items() {
			items = append(items, t.value(item))
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case loose.Object:
		members := map[ref.Val]ref.Val{}
		for name, member := range v.Members() {
			if !t.hideVariables || !name.Is("variables") {
				members[t.text(name.Text())] = t.value(member)
			}
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, members)
	}
	return types.NullValue
}

// credentialHeader matches the names of headers that can prove who the sender is, and of those in
// which proxies repeat the URL with its token. It errs on the side of hiding.
var credentialHeader = regexp.MustCompile(
	`auth|bearer|cert|cookie|credential|csrf|hash|hmac|jwt|key|assertion|oidc|otp|pass|pwd|secret|session|sig|token|` +
		`forwarded|original|path|referer|uri|url`)

// credentialValue matches a credential under any name.
var credentialValue = regexp.MustCompile(`(?i)\b(bearer|basic) |bothy_[a-z]{3}_`)

// templateHeaders gives the headers that a template may read, under lower-case names.
func templateHeaders(header http.Header) map[string]string {
	visible := make(map[string]string, len(header))
	for name, values := range header {
		name = strings.ToLower(name)
		value := strings.Join(values, ", ")
		harmless := name == "idempotency-key" || name == "x-event-key" || !credentialHeader.MatchString(name)
		if harmless && !credentialValue.MatchString(value) {
			visible[name] = redact(strings.ToValidUTF8(value, "\ufffd"))
		}
	}
	return visible
}
