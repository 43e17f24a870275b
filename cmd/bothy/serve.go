package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"example.com/bothy/server"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
)

// serverCommands returns the commands that work on the server's own files and database.
func serverCommands() []*cobra.Command {
	return []*cobra.Command{serveCommand(), backupCommand(), restoreCommand(), recoverCommand(), resetSecretsCommand()}
}

// packagedConfig is where the Debian package keeps the server's settings.
const packagedConfig = "/etc/bothy/bothy.yaml"

// configFlag adds --config to cmd. The returned function gives the file's path after the flags are parsed.
func configFlag(cmd *cobra.Command) func() string {
	file := cmd.Flags().String("config", "", "YAML `file` with the server's settings (BOTHY_CONFIG)")
	return func() string { return cmp.Or(*file, os.Getenv("BOTHY_CONFIG")) }
}

// asAdmin makes cmd call run with the server's configuration. That defaults to the packaged service's, so
// that a forgotten --config does not open a stale database.
func asAdmin(cmd *cobra.Command, run func(server.Admin, []string) error) *cobra.Command {
	file := configFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		path := file()
		if path+os.Getenv("BOTHY_DATA_DIR") == "" && unix.Access(packagedConfig, unix.R_OK) == nil {
			path = packagedConfig
			fmt.Fprintln(cmd.ErrOrStderr(), "Using the settings in", path)
		}
		cfg, err := config.Load(path, os.Environ())
		if err != nil {
			return err
		}
		if os.Getenv("BOTHY_DATABASE_URL") != "" && os.Getenv("BOTHY_DATABASE_LISTEN_URL") == "" && cfg.Database.ListenURL != "" {
			return errors.New("BOTHY_DATABASE_URL is set, but this command would use the file's database.listen_url. Set BOTHY_DATABASE_LISTEN_URL too")
		}
		return run(server.Admin{Config: cfg}, args)
	}
	return cmd
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long:  "Run the server. It needs no configuration: without database.url it runs a PostgreSQL of its own in data_dir.",
		Args:  cobra.NoArgs,
	}
	file := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.Load(file(), os.Environ())
		if err != nil {
			return err
		}
		node, err := server.Start(cmd.Context(), cfg, server.Options{Log: os.Stderr, LogIsTerminal: term.IsTerminal(int(os.Stderr.Fd()))})
		if err != nil {
			return err
		}
		greet(os.Stdout, node, cfg.DataDir, term.IsTerminal(int(os.Stdout.Fd())))
		defer addBallast()()
		select {
		case <-cmd.Context().Done():
		case err = <-node.Failed():
		}
		return errors.Join(err, node.Stop())
	}
	return cmd
}

// greet prints how to sign in after the first start. Output that is not a terminal may end up in a log, so
// it gets only the paths of the secrets.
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
