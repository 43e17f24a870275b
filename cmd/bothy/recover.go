package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/bothy/server"
	"example.com/bothy/server/ops/instance"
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

// reportRecovery prints the password only on a terminal, since other output may be logged, or if no file has it.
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
