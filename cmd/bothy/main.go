// Command bothy is the server and its command-line client.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/bothy/server"
)

func main() {
	root := &cobra.Command{Use: "bothy", Short: "A chat server for alerts, CI and the people who answer them", Version: server.Version(), SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(serverCommands()...)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bothy:", err)
		os.Exit(1)
	}
}
