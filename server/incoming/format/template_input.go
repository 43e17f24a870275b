package format

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
)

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
