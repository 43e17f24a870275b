package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/input"
	"example.com/bothy/cmd/bothy/internal/cli/remote"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/incoming/format/markdown"
	"example.com/bothy/server/secret"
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

func (a *app) sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send [FILE]",
		Short: "Post a body as a sender would, over gRPC",
		Long: `Post a body in any format as a sender would, but over gRPC. It comes from FILE or
from standard input. The webhook's URL gives the id and the token; the address is
that of --server.`,
		Example: "  bothy webhook send --webhook-file backup.url alert.json",
		Args:    cobra.MaximumNArgs(1),
	}
	address := webhookFlags(cmd)
	bearer := cmd.Flags().Bool("bearer", false, "send the token as metadata, and not in the request")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		u, err := address(ctx)
		if err != nil {
			return err
		}
		id, token := path.Base(path.Dir(u.Path)), path.Base(u.Path)
		body, err := input.Bytes(ctx, cmp.Or(strings.Join(args, ""), input.Stdin))
		if err != nil {
			return err
		}
		var result *v1.PostResult
		if hooks := v1.NewHookServiceClient(a.api); *bearer {
			result, err = hooks.PostIncomingWebhookWithBearer(remote.Bearer(ctx, secret.Text(token)),
				&v1.PostIncomingWebhookWithBearerRequest{WebhookId: id, Post: &v1.PostIncomingWebhookWithBearerRequest_Body{Body: body}})
		} else {
			result, err = hooks.PostIncomingWebhook(ctx,
				&v1.PostIncomingWebhookRequest{WebhookId: id, Token: token, Post: &v1.PostIncomingWebhookRequest_Body{Body: body}})
		}
		if err != nil {
			return err
		}
		return a.out.Object(result)
	}
	return cmd
}

// webhookFlags adds the ways to give a webhook's URL, and returns what reads it. No error quotes the URL.
func webhookFlags(cmd *cobra.Command) func(context.Context) (*url.URL, error) {
	given := cmd.Flags().String("webhook", "", "the webhook's `URL` (BOTHY_WEBHOOK_URL); other users can see an argument")
	file := cmd.Flags().String("webhook-file", "", "read the webhook's URL from this `FILE`")
	cmd.MarkFlagsMutuallyExclusive("webhook", "webhook-file")
	return func(ctx context.Context) (_ *url.URL, err error) {
		text := cmp.Or(*given, os.Getenv("BOTHY_WEBHOOK_URL"))
		if *file != "" {
			if text, err = input.Text(ctx, *file); err != nil {
				return nil, err
			}
		}
		u, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
		if err != nil || !markdown.IsWebURL(u.String()) {
			return nil, input.Mistake("Give the URL of one webhook, and nothing else, in --webhook-file, BOTHY_WEBHOOK_URL or --webhook.")
		}
		return u, nil
	}
}
