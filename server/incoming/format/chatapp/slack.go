package chatapp

import (
	"cmp"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
	"example.com/bothy/server/incoming/format/mrkdwn"
)

// IsSlack reports whether body has content in a member of a Slack message.
func IsSlack(body loose.Value) bool {
	return !markdown.IsBlank(body.Text("text")) || body.Get("blocks").Len() > 0 || body.Get("attachments").Len() > 0
}

// Slack renders a Slack message in at most limit bytes. The result is empty if it shows nothing.
func Slack(body loose.Value, limit int) string {
	p := page{markdown.NewWriter(limit), mrkdwn.Slack}
	text := body.Text("text")
	// Beside blocks, text only repeats them for notifications.
	if p.blocks(body.Get("blocks")); p.Len() == 0 {
		if markup := body.Get("mrkdwn"); markup.Present() && !markup.True() {
			p.Block(markdown.Text(p.dialect.Decode(text)))
		} else {
			p.Block(p.markup(text))
		}
	}
	for attachment := range body.Get("attachments").Items() {
		p.attachment(attachment, text)
	}
	return p.String()
}

func (p page) attachment(a loose.Value, messageText string) {
	if p.Room() < 0 {
		return
	}
	start := p.Len()
	p.Block(p.markup(a.Text("pretext")))
	p.Block(p.caption(a.Text("author_name"), a.Text("author_link")), markdown.Bold(p.caption(a.Text("title"), a.Text("title_link"))))
	p.Block(p.markup(a.Text("text")))
	p.fields(a.Get("fields"), "title")
	p.blocks(a.Get("blocks"))
	if fallback := a.Text("fallback"); p.Len() == start && fallback != messageText {
		p.Block(p.markup(fallback))
	}
	p.Block(markdown.Join(beside, p.link("Image", a.Text("image_url")), p.each(a.Get("actions"), beside, p.element)))
	p.Block(p.markup(a.Text("footer")))
}

// caption is the author or title of an attachment, in which Slack reads links but no other markup.
func (p page) caption(s, target string) string {
	text, own := p.dialect.Caption(p.Source(s))
	return markdown.Link(markdown.Escape(text), cmp.Or(target, own))
}

func (p page) blocks(list loose.Value) {
	afterDivider := false
	for block := range list.Items() {
		switch {
		case p.Room() < 0:
			return
		case block.Get("type").Is("divider"):
			afterDivider = p.Len() > 0
			continue
		case afterDivider: // so that a divider is never all there is
			p.Block("---")
			afterDivider = false
		}
		p.block(block)
	}
}

func (p page) block(b loose.Value) {
	switch b.Text("type") {
	case "header":
		p.Block(p.title(plainText(b.Get("text")), ""))
	case "markdown":
		p.Block(markdown.Clean(plainText(b.Get("text"))))
	case "rich_text":
		p.richText(b)
	case "table":
		p.table(b.Get("rows"))
	case "image", "video":
		p.Block(p.element(b))
		p.Block(p.text(b.Get("description")))
	default: // section, context and actions, and what later kinds share with them
		p.Block(p.title(plainText(b.Get("title")), ""))
		for _, member := range []string{"subtitle", "text", "body"} {
			p.Block(p.text(b.Get(member)))
		}
		for field := range b.Get("fields").Items() {
			p.Block(p.text(field))
		}
		p.Block(p.each(b.Get("elements"), beside, p.contextElement))
		p.Block(markdown.Join(beside, p.element(b.Get("accessory")), p.each(b.Get("actions"), beside, p.element)))
		p.blocks(b.Get("child_blocks").Or(b.Get("blocks")))
	}
}

// text renders a text object, or the bare string that some senders put in its place.
func (p page) text(t loose.Value) string {
	if t.Get("type").Is("plain_text") {
		return markdown.Text(p.dialect.Plain(t.Text("text")))
	}
	return p.markup(plainText(t))
}

func plainText(t loose.Value) string { return t.Get("text").Or(t).Text() }

// contextElement leaves out images, which are icons there.
func (p page) contextElement(e loose.Value) string {
	if e.Get("type").Is("image") {
		return ""
	}
	return p.element(e)
}

func (p page) element(e loose.Value) string {
	switch kind := e.Text("type"); kind {
	case "mrkdwn", "plain_text":
		return p.text(e)
	case "image", "video":
		return p.label(
			cmp.Or(plainText(e.Get("title")), e.Text("alt_text"), kind),
			cmp.Or(e.Text("title_url"), e.Text("video_url"), e.Text("image_url"), e.Text("slack_file", "url")),
		)
	case "overflow":
		return p.each(e.Get("options"), beside, p.button)
	}
	return p.button(e)
}

func (p page) button(e loose.Value) string { return p.link(plainText(e.Get("text")), e.Text("url")) }
