// Command bothy is the server and its command-line client.
package main

//go:generate go run . write-reference ../../docs/cli-reference.md

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"example.com/bothy/cmd/bothy/internal/cli"
	"example.com/bothy/server"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Main(ctx, server.Version(), serverCommands())
	stop()
	os.Exit(code)
}
