package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/bothy/server"
	"example.com/bothy/server/instance"
)

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover [HANDLE]",
		Short: "Let an owner back in who lost their password or TOTP device",
		Long: "Give an owner, by default admin, a new password. It also removes their TOTP, enables their account and revokes " +
			"their sessions and tokens. Run it on the server's machine; the server may be running.",
		Args: cobra.MaximumNArgs(1),
	}
	return asAdmin(cmd, func(admin server.Admin, args []string) error {
		handle := instance.OwnerHandle
		if len(args) > 0 {
			handle = strings.ToLower(strings.TrimPrefix(args[0], "@"))
		}
		done, err := admin.Recover(cmd.Context(), handle)
		if done.Password != "" {
			reportRecovery(cmd.OutOrStdout(), handle, done, term.IsTerminal(int(os.Stdout.Fd())))
		}
		return err
	})
}

// reportRecovery keeps the password out of what may be a log, unless there is no other way to learn it.
func reportRecovery(out io.Writer, handle string, done instance.Recovery, terminal bool) {
	fmt.Fprintf(out, "%s has a new password, and their sessions and tokens are revoked.\n", handle)
	if done.HadTOTP {
		fmt.Fprintln(out, "Their TOTP is removed; they can enrol again after signing in.")
	}
	if done.WasDisabled {
		fmt.Fprintln(out, "Their account was disabled and is enabled again.")
	}
	if terminal || done.File == "" {
		fmt.Fprintln(out, "Password:", done.Password.Reveal())
	}
	if done.File != "" {
		fmt.Fprintln(out, "The password is in", done.File)
	}
}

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
			return confirmReset(cmd.Context(), cmd.InOrStdin(), out)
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

func confirmReset(ctx context.Context, in io.Reader, out io.Writer) error {
	fmt.Fprint(out, "This cannot be undone. Type yes to go on: ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case <-ctx.Done():
	case line := <-answer:
		if strings.EqualFold(line, "yes") {
			return nil
		}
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
