package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	v1 "example.com/bothy/gen/bothy/v1"
)

func (a *app) webhookCommands() *cobra.Command {
	template := flag{name: "template-file=template", help: "render each body with the CEL template in this `FILE`"}
	settings := []flag{
		template,
		{name: "group-alerts", help: "show an alert group as one message that is kept up to date"},
		{name: "expect-every", help: "post a notice after a silence of this `DURATION`; 0 turns that off"},
	}
	cmd := a.group("webhook", "Incoming webhooks: URLs that post into a channel",
		op{
			use: "create CHANNEL [NAME]", short: "Create a webhook and show its URL, once", long: "A pipe gets only the URL.",
			method: v1.IncomingWebhookService_CreateIncomingWebhook_FullMethodName, args: "channel_id name", secret: "url",
			flags: append([]flag{
				{name: "app=app_id", help: "post as this `APP`, in place of a new one"},
				{name: "thread=thread_id", help: "put every post in this `THREAD`"},
			}, settings...),
			before:  with(a.nameWebhook),
			example: "  bothy webhook create alerts\n  bothy webhook create alerts Alertmanager --group-alerts\n  bothy webhook create alerts Backup --expect-every 25h > backup.url",
		},
		op{
			use: "list [CHANNEL]", short: "List the webhooks of a channel, or of all that you manage", method: v1.IncomingWebhookService_ListIncomingWebhooks_FullMethodName,
			args: "channel_id", everywhere: true, columns: "id channel_id name app_id last_used_at",
		},
		op{use: "get WEBHOOK", short: "Show a webhook", method: v1.IncomingWebhookService_GetIncomingWebhook_FullMethodName, args: "webhook_id"},
		op{
			use: "update WEBHOOK", short: "Change a webhook", long: "To remove the template, give an empty file such as /dev/null.",
			method: v1.IncomingWebhookService_UpdateIncomingWebhook_FullMethodName, args: "webhook_id",
			flags: append([]flag{{name: "name", help: "the new `NAME`"}}, settings...),
		},
		op{
			use: "rotate WEBHOOK", short: "Give a webhook a new URL", method: v1.IncomingWebhookService_RotateIncomingWebhook_FullMethodName, args: "webhook_id",
			flags: []flag{{name: "overlap", help: "keep the old URL working for this `DURATION`"}}, secret: "url",
		},
		op{
			use: "revoke WEBHOOK", short: "Revoke a webhook", method: v1.IncomingWebhookService_RevokeIncomingWebhook_FullMethodName, args: "webhook_id",
			done: "Revoked.", example: "  bothy webhook revoke alerts/Alertmanager",
		},
		op{
			use: "requests WEBHOOK", short: "List recent requests that posted nothing, and why", method: v1.IncomingWebhookService_ListIncomingRequests_FullMethodName,
			args: "webhook_id", columns: "received_at status format code error",
		},
		op{
			use: "preview WEBHOOK FILE", short: "Render a body without posting it", long: "A FILE of - is standard input.",
			method: v1.IncomingWebhookService_PreviewIncomingWebhook_FullMethodName, args: "webhook_id body",
			flags:   []flag{template, {name: "header=headers", help: "a `HEADER` of the request, as Name: value"}},
			example: "  bothy webhook preview alerts/GitHub push.json --header 'X-GitHub-Event: push'",
		},
	)
	cmd.AddCommand(a.sendCommand())
	return cmd
}

// nameWebhook gives a webhook without a name one that is free in its channel.
func (a *app) nameWebhook(ctx context.Context, r *v1.CreateIncomingWebhookRequest) error {
	if r.GetName() != "" {
		return nil
	}
	others, err := remote.List[*v1.IncomingWebhook](ctx, a.api, v1.IncomingWebhookService_ListIncomingWebhooks_FullMethodName,
		&v1.ListIncomingWebhooksRequest{ChannelId: r.GetChannelId()}, 0)
	taken := func(w *v1.IncomingWebhook) bool { return strings.EqualFold(w.GetName(), r.GetName()) }
	r.Name = "Webhook"
	for n := 2; slices.ContainsFunc(others, taken); n++ {
		r.Name = fmt.Sprintf("Webhook-%d", n)
	}
	return err
}
