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
	template := flag{name: "template-file", field: "template", syntax: fileName, help: "render each body with the CEL template in this `FILE`"}
	settings := []flag{
		template,
		{name: "group-alerts", field: "group_alerts", help: "show an alert group as one message that is kept up to date"},
		{name: "expect-every", field: "expect_every", help: "post a notice after a silence of this `DURATION`; 0 turns that off"},
	}
	cmd := a.group("webhook", "Incoming webhooks: URLs that post into a channel",
		op{
			name: "create", short: "Create a webhook and show its URL, once", long: "A pipe gets only the URL.",
			method: v1.IncomingWebhookService_CreateIncomingWebhook_FullMethodName, args: []arg{channelArg, optional(nameArg)}, secret: "url",
			flags: append([]flag{
				{name: "app", field: "app_id", help: "post as this `APP`, in place of a new one"},
				{name: "thread", field: "thread_id", help: "put every post in this `THREAD`"},
			}, settings...),
			before:  with(a.nameWebhook),
			example: "  bothy webhook create alerts\n  bothy webhook create alerts Alertmanager --group-alerts\n  bothy webhook create alerts Backup --expect-every 25h > backup.url",
		},
		op{
			name: "list", short: "List the webhooks of a channel, or of all that you manage",
			method: v1.IncomingWebhookService_ListIncomingWebhooks_FullMethodName,
			args:   []arg{optional(channelArg)}, listsAll: true, columns: "id channel_id name app_id last_used_at",
		},
		op{name: "get", short: "Show a webhook", method: v1.IncomingWebhookService_GetIncomingWebhook_FullMethodName, args: []arg{webhookArg}},
		op{
			name: "update", short: "Change a webhook", long: "To remove the template, give an empty file such as /dev/null.",
			method: v1.IncomingWebhookService_UpdateIncomingWebhook_FullMethodName, args: []arg{webhookArg},
			flags: append([]flag{{name: "name", field: "name", help: "the new `NAME`"}}, settings...),
		},
		op{
			name: "rotate", short: "Give a webhook a new URL", method: v1.IncomingWebhookService_RotateIncomingWebhook_FullMethodName, args: []arg{webhookArg},
			flags: []flag{{name: "overlap", field: "overlap", help: "keep the old URL working for this `DURATION`"}}, secret: "url",
		},
		op{
			name: "revoke", short: "Revoke a webhook", method: v1.IncomingWebhookService_RevokeIncomingWebhook_FullMethodName, args: []arg{webhookArg},
			done: "Revoked.", example: "  bothy webhook revoke alerts/Alertmanager",
		},
		op{
			name: "requests", short: "List recent requests that posted nothing, and why",
			method: v1.IncomingWebhookService_ListIncomingRequests_FullMethodName,
			args:   []arg{webhookArg}, columns: "received_at status format code error",
		},
		op{
			name: "preview", short: "Render a body without posting it", long: "A FILE of - is standard input.",
			method: v1.IncomingWebhookService_PreviewIncomingWebhook_FullMethodName, args: []arg{webhookArg, {name: "FILE", field: "body", syntax: fileName}},
			flags:   []flag{template, {name: "header", field: "headers", help: "a `HEADER` of the request, as Name: value"}},
			example: "  bothy webhook preview alerts/GitHub push.json --header 'X-GitHub-Event: push'",
		},
	)
	cmd.AddCommand(a.sendCommand())
	return cmd
}

// nameWebhook defaults the name of a webhook to one that is unused in its channel.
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
