package incoming_test

import (
	"testing"

	"github.com/slack-go/slack"
)

func TestSlackGo(t *testing.T) {
	w := start(t)
	hook := w.Hook(w.Alerts(), nil)
	section := slack.NewSectionBlock(slack.NewTextBlockObject(slack.MarkdownType, "*shop* is <https://shop.example.com|up>", false, false), nil, nil)
	for _, m := range []*slack.WebhookMessage{
		{Text: "Deploy *done* <!channel>", Username: "CI"},
		{Text: "Only a fallback", Blocks: &slack.Blocks{BlockSet: []slack.Block{section}}},
		{Attachments: []slack.Attachment{{Title: "Tests", Fields: []slack.AttachmentField{{Title: "Failed", Value: "0"}}}}},
	} {
		if err := slack.PostWebhookContext(t.Context(), hook.URL, m); err != nil {
			t.Error(err)
		}
	}
	w.wantTexts(w.Alerts().Thread, "Deploy **done** @channel", "**shop** is [up](https://shop.example.com)", "**Tests**\n\n**Failed**: 0")
	if slack.PostWebhookContext(t.Context(), withToken(hook, wrongToken).URL, &slack.WebhookMessage{Text: "Lost"}) == nil {
		t.Error("slack-go takes a refusal for a success")
	}
}
