package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/bothy/server/base/markdown"
)

// referenceCommand writes docs/cli-reference.md. It is a hidden command because only the binary has the full tree.
func referenceCommand() *cobra.Command {
	return &cobra.Command{
		Use: "write-reference FILE", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return os.WriteFile(args[0], []byte(reference(cmd.Root())), 0o644)
		},
	}
}

func reference(root *cobra.Command) string {
	var b strings.Builder
	b.WriteString("<!-- Written by `go generate ./cmd/...`. Do not edit. -->\n\n# Command reference\n\n" +
		"[The command line](cli.md) explains signing in, names, output and exit codes.\n\n| Command | For |\n|---|---|\n")
	for _, cmd := range root.Commands() {
		if cmd.IsAvailableCommand() {
			fmt.Fprintf(&b, "| [`%s`](#bothy-%[1]s) | %s |\n", cmd.Name(), cmd.Short)
		}
	}
	fmt.Fprintf(&b, "\nEvery command that talks to a server takes these flags:\n\n```\n%s```\n", root.PersistentFlags().FlagUsages())
	walk(root, func(cmd *cobra.Command) {
		if cmd == root || !cmd.IsAvailableCommand() || cmd.Parent().Name() == "completion" {
			return
		}
		level := strings.Repeat("#", len(strings.Fields(cmd.CommandPath())))
		fmt.Fprintf(&b, "\n%s %s\n\n%s\n", level, cmd.CommandPath(), strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")))
		if cmd.HasSubCommands() {
			return
		}
		flags := strings.TrimRight(cmd.LocalFlags().FlagUsages(), "\n")
		fmt.Fprintf(&b, "\n```\n%s\n```\n", markdown.Join("\n\n", cmd.UseLine(), flags, markdown.Prefixed("Examples:\n", cmd.Example)))
	})
	return b.String()
}
