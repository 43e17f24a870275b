package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/bothy/server"
	"example.com/bothy/server/config"
	"example.com/bothy/server/instance"
)

// serverCommands returns the commands that work on the server's own files and database.
func serverCommands() []*cobra.Command {
	return []*cobra.Command{serveCommand()}
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long:  "Run the server. It needs no configuration: without database.url it runs a PostgreSQL of its own in data_dir.",
		Args:  cobra.NoArgs,
	}
	file := cmd.Flags().String("config", os.Getenv("BOTHY_CONFIG"), "YAML `file` with settings (BOTHY_CONFIG)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.Load(*file, os.Environ())
		if err != nil {
			return err
		}
		node, err := server.Start(cmd.Context(), cfg, server.Options{Log: os.Stderr, LogIsTerminal: term.IsTerminal(int(os.Stderr.Fd()))})
		if err != nil {
			return err
		}
		greet(os.Stdout, node, cfg.DataDir, term.IsTerminal(int(os.Stdout.Fd())))
		select {
		case <-cmd.Context().Done():
		case err = <-node.Failed():
		}
		return errors.Join(err, node.Stop())
	}
	return cmd
}

// greet tells a newcomer how to get in. Output that is not a terminal may end up in a log, so it gets
// only the paths of the secrets.
func greet(out io.Writer, node *server.Server, dataDir string, terminal bool) {
	if node.Welcome == nil {
		return
	}
	password, url := "in "+filepath.Join(dataDir, instance.OwnerPasswordFile), "in "+filepath.Join(dataDir, instance.WebhookURLFile)
	if terminal {
		password = node.Welcome.OwnerPassword.Reveal() + "\n            also " + password
		url = node.Welcome.WebhookURL.Reveal() + "\n            also " + url
	}
	fmt.Fprintf(out, "\nBothy is ready at %s\n\n  Sign in   %s\n  Password  %s\n  Webhook   %s\n\n"+
		"The webhook posts into the channel alerts. Watch it with: bothy tail alerts\n\n", node.PublicURL, instance.OwnerHandle, password, url)
}
