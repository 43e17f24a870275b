package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server"
	"example.com/bothy/server/ops/instance"
)

func resetSecretsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset-secrets",
		Short: "Replace secrets that are lost for good",
		Long: "Replace the token pepper or the webhook master key, whichever is lost, and revoke what depended on it. " +
			"A missing file gets a random key. A file or variable that holds another key than the database knows becomes " +
			"the new secret. Stop every node first. Every backup holds both secrets, so look there before you run this.",
		Args: cobra.NoArgs,
	}
	yes := cmd.Flags().Bool("yes", false, "do not ask for confirmation")
	return asAdmin(cmd, func(admin server.Admin, _ []string) error {
		out := cmd.OutOrStdout()
		loss, revoked, err := admin.ResetSecrets(cmd.Context(), func(loss instance.Loss) error {
			announceReset(out, loss)
			if *yes {
				return nil
			}
			return confirmReset(cmd.Context(), out)
		})
		if err == nil {
			reportReset(out, loss, revoked)
		}
		return err
	})
}

func announceReset(out io.Writer, loss instance.Loss) {
	announce := func(name string, next instance.Successor, effect string) {
		switch {
		case !next.Lost:
			fmt.Fprintf(out, "The %s is intact and stays.\n\n", name)
		case next.Drawn:
			fmt.Fprintf(out, "The %s is lost. A new one will be written to %s.\n%s\n\n", name, next.Ref, effect)
		default:
			fmt.Fprintf(out, "The %s is lost. The key in %s will take its place.\n%s\n\n", name, next.Ref, effect)
		}
	}
	announce("token pepper", loss.Pepper, "That ends every session, token and incoming webhook URL, and removes every TOTP. Passwords stay.")
	announce("webhook master key", loss.Master, "That replaces the signing key. Subscriptions with a secret or fixed headers lose those, and are paused.")
}

func confirmReset(ctx context.Context, out io.Writer) error {
	fmt.Fprint(out, "This cannot be undone. Type yes to go on: ")
	if answer, _ := input.Line(ctx); strings.EqualFold(answer, "yes") { // An interrupt or the end of the input is a no.
		return nil
	}
	fmt.Fprintln(out)
	return errors.New("nothing was changed. To go on, type yes or pass --yes")
}

func reportReset(out io.Writer, loss instance.Loss, revoked instance.Revoked) {
	if !loss.Any() {
		fmt.Fprintln(out, "Both secrets are the ones that the database knows, so nothing was changed. To retire one that has leaked, remove its file first.")
		return
	}
	if loss.Pepper.Lost {
		fmt.Fprintf(out, "The token pepper is new. Sessions and tokens revoked: %d. TOTP enrolments removed: %d. Incoming webhooks without a URL: %d.\n"+
			"The webhooks keep their settings: run `bothy webhook rotate` for each, and give its sender the new URL.\n", revoked.Tokens, revoked.TOTPs, revoked.WebhookURLs)
	}
	if loss.Master.Lost {
		fmt.Fprintf(out, "The webhook master key is new. Subscriptions paused: %d.\n"+
			"For each, run `bothy subscription rotate`, give the receiver the secret, set any fixed headers again and resume it.\n", revoked.Subscriptions)
	}
	fmt.Fprintln(out, "Give every node the same secrets, start the server, and take a new backup.")
}
