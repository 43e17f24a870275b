package cli

import (
	"cmp"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/cmd/bothy/internal/input"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/secret"
)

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
