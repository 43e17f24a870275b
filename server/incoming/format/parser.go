package format

import (
	"fmt"
	"net/http"
	"slices"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/chatapp"
	"example.com/bothy/server/incoming/format/loose"
)

// Parser reads requests under the server's limits. It is safe for concurrent use.
type Parser struct {
	// Enabled is webhook_in.formats_enabled.
	Enabled []Name
	// MaxContentBytes is message.max_content_bytes.
	MaxContentBytes int
	// MaxTitleChars is thread.title_max_chars.
	MaxTitleChars int
	// MaxDepth is http.max_json_depth.
	MaxDepth int
}

// Parse gives the message that r asks for. t is the webhook's template, or nil.
//
// Every error is a [*fault.Error]. With one, the message holds only its format, if that was recognised.
func (p Parser) Parse(r Request, t *Program) (Message, error) {
	b, err := p.decode(r)
	if err != nil {
		return Message{}, err
	}
	defer b.json.Release()

	name := Template
	if t == nil {
		name = recognise(b, r.Header)
	}
	if name == "" {
		return Message{}, p.refuseUnknown(b)
	}
	if err := p.checkEnabled(name); err != nil {
		return Message{Format: name}, err
	}
	m, err := p.render(name, b, r.Header, t)
	if err == nil && m.Ignored == "" && m.Content == "" {
		err = fault.At("", fault.Empty, fmt.Sprintf("The body was read as %s and holds nothing to show. Send some text.", name))
	}
	if err != nil {
		return Message{Format: name}, err
	}
	m.Format, m.DeliveryID = name, firstHeader(r.Header, deliveryHeaders)
	return m.redacted(), nil
}

// recognise gives the format of a request without a template, or the empty name.
func recognise(b body, header http.Header) Name {
	root := b.json.Root()
	forge, event := forgeOf(header)
	switch {
	case event != "" && !chatapp.IsSlack(root) && !chatapp.IsDiscord(root): // Gitea sends its header with those too
		return forge.name
	case root.Get("alerts").Present():
		if root.Get("orgId").Present() || root.Get("version").Is("1") {
			return Grafana
		}
		return Alertmanager
	case root.Get("content_md").Present():
		return Native
	case chatapp.IsSlack(root):
		return Slack
	case chatapp.IsDiscord(root):
		return Discord
	case b.json == nil && !isForm(b.text):
		return Text
	}
	return ""
}

func (p Parser) render(name Name, b body, header http.Header, t *Program) (Message, error) {
	root := b.json.Root()
	switch name {
	case Template:
		return p.template(t, b, header)
	case Gitea, GitHub, GitLab:
		return p.forgeEvent(root, header)
	case Grafana, Alertmanager:
		return p.alerts(name, root)
	case Native:
		return p.nativeJSON(root)
	case Slack:
		return Message{Content: chatapp.Slack(root, p.MaxContentBytes)}, nil
	case Discord:
		return Message{Content: chatapp.Discord(root, p.MaxContentBytes)}, nil
	}
	w := markdown.NewWriter(p.MaxContentBytes)
	w.Block(markdown.Text(w.Source(string(b.text))))
	return Message{Content: w.String()}, nil
}

func (p Parser) checkEnabled(name Name) error {
	if slices.Contains(p.Enabled, name) {
		return nil
	}
	return fault.At("", Disabled, fmt.Sprintf("The format %s is switched off. Add it to webhook_in.formats_enabled.", name))
}

// refuseUnknown explains a body of no format by the rules of the format that it is closest to. Such
// a body is never posted as it is, because it can hold secrets.
func (p Parser) refuseUnknown(b body) error {
	var err error
	switch root := b.json.Root(); {
	case b.json == nil:
		err = fault.At("", fault.Invalid, "The body is a list of form fields.")
	case root.Kind() == loose.Array:
		err = fault.At("", fault.InvalidType, "The body is a JSON array.")
	case firstMember(root, alertmanagerMembers) != "":
		err = checkAlerts(Alertmanager, root)
	default:
		_, err = p.nativeJSON(root)
	}
	refusal := fault.From(err)
	refusal.Detail = `No format matches this body. Send {"content_md": "..."} or plain text, or give the webhook a template ` +
		"that turns this body into a message (docs/templates.md). " + refusal.Detail
	return refusal
}

// deliveryHeaders carry an id that a sender keeps when it tries again. They are in canonical form.
var deliveryHeaders = []string{
	"X-Forgejo-Delivery", "X-Gitea-Delivery", "X-Gogs-Delivery", "X-Github-Delivery", "X-Gitlab-Event-Uuid",
	"Webhook-Id", "Svix-Id",
}

func firstHeader(header http.Header, canonicalNames []string) string {
	for _, name := range canonicalNames {
		if values := header[name]; len(values) > 0 && values[0] != "" {
			return values[0]
		}
	}
	return ""
}
