package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/bothy/server"
	"example.com/bothy/server/ops/backup"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make an empty data_dir or database the instance in a backup",
		Long: "Restore a backup, or with - the one on standard input, into an empty data_dir or the empty database in database.url. " +
			"It succeeds as a whole or leaves no instance behind, and it overwrites nothing. Subscriptions come back paused.",
		Example: "  bothy restore bothy.tar.gz\n  BOTHY_DATABASE_URL=postgres://bothy@db.example.com/bothy bothy restore bothy.tar.gz",
		Args:    cobra.ExactArgs(1),
	}
	return asAdmin(cmd, func(admin server.Admin, args []string) (err error) {
		in := os.Stdin
		if args[0] != standardStream {
			if in, err = os.Open(args[0]); err != nil {
				return err
			}
			defer in.Close()
		}
		if term.IsTerminal(int(in.Fd())) {
			return errors.New("standard input is a terminal. Name a file, or pipe the backup in")
		}
		archive, err := backup.Open(in)
		if err != nil {
			return err
		}
		done, paused, err := admin.Restore(cmd.Context(), archive)
		if err == nil {
			reportRestore(cmd.OutOrStdout(), archive.CreatedAt, done, paused)
		}
		return err
	})
}

func reportRestore(out io.Writer, taken time.Time, done backup.Restored, paused int) {
	fmt.Fprintf(out, `Restored the backup of %s (messages: %d). Start the server.

  - Webhook URLs, tokens and passwords are as they were at that time.
  - Revocations made after the backup are undone. Revoke again what you revoked
    since: tokens, webhooks, grants, apps and users. Deleted messages are back too.
  - seq jumps from %d to %d. A reader with a cursor in between gets 410.
`, taken.Format(time.RFC3339), done.Rows["messages"], done.LastSeq, done.ResumeSeq)
	if paused > 0 {
		fmt.Fprintf(out, "  - Subscriptions are paused (%d), so that a copy calls nobody.\n"+
			"    If this is the live instance, run `bothy subscription resume` for each.\n", paused)
	}
	if done.Maintenance {
		fmt.Fprintln(out, "  - The instance is in maintenance, as it was at the backup. It takes no posts until `bothy instance maintenance off`.")
	}
	for _, table := range done.Skipped {
		fmt.Fprintf(out, "  - The table %q is not Bothy's and was left in the archive.\n", table)
	}
}
