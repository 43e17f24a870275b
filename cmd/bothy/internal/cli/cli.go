// Package cli is the command-line client.
//
// Most commands are one RPC and are declared as an [op], which derives parsing, name resolution, completion
// and paging from the fields of the request. The others have a file each.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/cmd/bothy/internal/cli/names"
	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/cmd/bothy/internal/cli/show"
	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server/base/markdown"
)

// app is what the commands share.
type app struct {
	api   *remote.Client
	names *names.Directory
	out   *show.Printer
}

// Main runs the command line and returns the exit code. server holds the commands that work directly on a
// server's files and database instead of through its API.
func Main(ctx context.Context, version string, server []*cobra.Command) int {
	a := &app{api: &remote.Client{Warn: warn}}
	a.names = &names.Directory{API: a.api}
	a.out = &show.Printer{
		Out: os.Stdout, Terminal: term.IsTerminal(int(os.Stdout.Fd())),
		Name: func(field protoreflect.Name, id string) string { return a.names.Name(ctx, field, id) },
	}
	root := a.root(version, server)

	// An error before a command starts comes from cobra's parsing, and so gets a usage hint.
	started := false
	walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = input.Invalidf("%s\nUsage: %s\nSee %s --help.", strings.TrimSpace(err.Error()), cmd.UseLine(), cmd.CommandPath())
	}
	return report(err)
}

func (a *app) root(version string, server []*cobra.Command) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "bothy", Short: "A chat server for alerts, CI and the people who answer them",
		Version: version, SilenceUsage: true, SilenceErrors: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.api.Server, "server", "", "the server's gRPC address, as `HOST:PORT` (BOTHY_SERVER)")
	flags.StringVar(&a.api.CAFile, "ca-file", "", "also trust the certificates in this PEM `FILE`")
	flags.BoolVar(&a.api.Plaintext, "plaintext", false, "go without TLS, even beyond this machine")
	flags.BoolVar(&a.out.JSON, "json", false, "print JSON")

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Every day", a.tailCommand(), a.postCommand(), a.runCommand(), a.loginCommand(), a.logoutCommand(), a.whoamiCommand())
	section("Webhooks and apps", a.webhookCommands(), a.appCommands(), a.subscriptionCommands(), a.deliveryCommands(), a.signingKeyCommands(), a.listenCommand())
	section("Chat", a.spaceCommands(), a.channelCommands(), a.threadCommands(), a.messageCommands(), a.eventCommands(), a.agentCommands(), a.agentRunCommands())
	section("People and rights", a.userCommands(), a.principalCommands(), a.totpCommands(), a.tokenCommands(), a.grantCommands(), a.auditCommands(), a.instanceCommands())
	section("On the server's machine", server...)
	for _, cmd := range server {
		rejectClientFlags(cmd, flags)
	}
	root.AddCommand(referenceCommand())
	return root
}

// rejectClientFlags makes a local command fail on flags such as --server instead of ignoring them. Otherwise
// a user could change this machine while believing that they changed a remote one.
func rejectClientFlags(cmd *cobra.Command, client *pflag.FlagSet) {
	client.VisitAll(func(f *pflag.Flag) {
		if cmd.Flags().Lookup(f.Name) == nil {
			cmd.Flags().BoolFunc(f.Name, "", func(string) error { return errors.New("this command works on this machine and has no such flag") })
			cmd.Flags().Lookup(f.Name).Hidden = true
		}
	})
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

// group returns the parent command of the operations on one resource.
func (a *app) group(name, short string, ops ...op) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Aliases: []string{name + "s"}, Short: short,
		// Without these two, a mistyped subcommand would print the help and succeed.
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			var known []string
			for _, sub := range cmd.Commands() {
				known = append(known, sub.Name())
			}
			return fmt.Errorf("unknown command %q. There are: %s", args[0], strings.Join(known, ", "))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, o := range ops {
		cmd.AddCommand(a.command(o))
	}
	return cmd
}

// warn prints a line to standard error, with control characters removed.
func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "bothy:", markdown.Clean(fmt.Sprintf(format, args...)))
}

// info prints a line to standard error only in interactive use, so that scripts and cron stay quiet.
func (a *app) info(format string, args ...any) {
	if a.out.Terminal && !a.out.JSON {
		fmt.Fprintln(os.Stderr, markdown.Clean(fmt.Sprintf(format, args...)))
	}
}
