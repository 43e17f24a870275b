package chatapp

import (
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
	"example.com/bothy/server/incoming/format/mrkdwn"
)

// IsDiscord reports whether body has content in a member of a Discord message.
func IsDiscord(body loose.Value) bool {
	return !markdown.IsBlank(body.Text("content")) || body.Get("embeds").Len() > 0
}

// Discord renders a Discord message in at most limit bytes. The result is empty if it shows nothing.
func Discord(body loose.Value, limit int) string {
	p := page{markdown.NewWriter(limit), mrkdwn.Discord}
	p.Block(p.markup(body.Text("content")))
	for embed := range body.Get("embeds").Items() {
		if p.Room() < 0 {
			break
		}
		p.Block(p.label(embed.Text("author", "name"), embed.Text("author", "url")), p.title(embed.Text("title"), embed.Text("url")))
		p.Block(p.markup(embed.Text("description")))
		p.fields(embed.Get("fields"), "name")
		p.Block(p.link("Image", embed.Text("image", "url")))
		p.Block(p.label(embed.Text("footer", "text"), ""))
	}
	for row := range body.Get("components").Items() {
		p.Block(p.each(row.Get("components"), beside, func(button loose.Value) string {
			return p.link(button.Text("label"), button.Text("url"))
		}))
	}
	return p.String()
}
