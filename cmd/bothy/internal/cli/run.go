package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"example.com/bothy/cmd/bothy/internal/cli/job"
	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/base/typed"
)

// reporter posts the result of a job to a webhook.
type reporter struct {
	hook     *remote.Poster
	name     string
	lines    uint32
	retryFor time.Duration
}

func (a *app) runCommand() *cobra.Command {
	var r reporter
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command and post how it went",
		Long: `Run a command, then post its outcome, its duration and the end of its output to
an incoming webhook. That needs no login. However often it has to retry, there is
one message.

Input, output and signals pass through, and the exit code is the command's own,
even if the post fails. The arguments are not posted, as they may hold secrets.`,
		Example: "  bothy run --webhook-file backup.url --name Backup -- restic backup /srv",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false)
	address := webhookFlags(cmd)
	cmd.Flags().StringVar(&r.name, "name", "", "call the job by this `NAME`, in place of its program's")
	cmd.Flags().Uint32VarP(&r.lines, "lines", "n", 20, "post the last `N` lines of the output")
	onlyFailure := cmd.Flags().Bool("only-failure", false, "post nothing if the command succeeds")
	durationFlag(cmd, &r.retryFor, "retry-for", "10m", "how long to keep trying while the server is away")
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		u, err := address(cmd.Context())
		if err != nil {
			return err
		}
		if u.Scheme != "https" && !remote.IsLoopback(u.Hostname()) && !a.api.Plaintext {
			return input.Invalidf("Without TLS, anyone on the way to %s could read the webhook's token. Use https, or add --plaintext.", u.Host)
		}
		if r.hook, err = remote.NewPoster(u, a.api.CAFile); err != nil {
			return err
		}
		r.name = cmp.Or(r.name, filepath.Base(argv[0]))

		result := job.Run(argv)
		if result.Err != nil {
			warn("%v", result.Err)
		}
		if result.Code == 0 && *onlyFailure {
			return nil
		}
		// The signal that ended the job must not cancel the report. A second signal does.
		ctx, stop := signal.NotifyContext(context.WithoutCancel(cmd.Context()), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if err := r.report(ctx, result); err != nil {
			warn("The outcome was not posted: %s", describe(err))
		}
		return exitCode(result.Code)
	}
	return cmd
}

// nativePost is the body of a post in the native format.
type nativePost struct {
	Content     string `json:"content_md"`
	Title       string `json:"title,omitempty"`
	ClientMsgID ids.ID `json:"client_msg_id"`
}

// report posts the result, adapting it if the server rejects it. A rejected post stores nothing, so the next
// attempt can reuse its id.
func (r reporter) report(ctx context.Context, result job.Result) error {
	post := nativePost{ClientMsgID: ids.New()}
	for outputBytes := len(result.Output); ; {
		post.Content = r.content(result, outputBytes)
		err := remote.Retry{For: r.retryFor, If: remote.Transient, Warn: warn}.Do(ctx, func() error { return r.send(ctx, post) })
		rejection, rejected := errors.AsType[*fault.Error](err)
		switch {
		case !rejected:
			return err
		case rejection.Code == fault.PayloadTooLarge && outputBytes > 0:
			outputBytes /= 2
		case post.Title == "" && slices.ContainsFunc(rejection.Fields, func(f fault.Field) bool { return f.Pointer == "/title" }):
			post.Title = markdown.Clip(markdown.OneLine(r.name), 60) + " " + verb(result) // The channel is a forum.
		default:
			return err
		}
	}
}

func (r reporter) send(ctx context.Context, post nativePost) error {
	body, _ := json.Marshal(post) // Strings cannot fail.
	// A webhook with a template ignores client_msg_id, so the header deduplicates retries there.
	reply, err := r.hook.Post(ctx, http.Header{call.IdempotencyKey: {post.ClientMsgID.String()}}, body)
	if err != nil || reply.OK() {
		return err
	}
	var problem struct {
		Detail string        `json:"detail"`
		Errors []fault.Field `json:"errors"`
	}
	_ = json.Unmarshal(reply.Body, &problem) // A proxy's error page is not a problem document.
	rejection := &fault.Error{
		Code: fault.ValidationFailed, Fields: problem.Errors, RetryAfter: reply.RetryAfter,
		Detail: markdown.Join(" ", fmt.Sprintf("The webhook answered %d.", reply.Status), problem.Detail),
	}
	switch status := reply.Status; {
	case status == http.StatusRequestEntityTooLarge:
		rejection.Code = fault.PayloadTooLarge
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		rejection.Code = fault.Unavailable
	}
	return rejection
}

func verb(result job.Result) string {
	if result.Code == 0 {
		return "succeeded"
	}
	return "failed"
}

// content describes the result, with at most outputBytes of its output.
func (r reporter) content(result job.Result, outputBytes int) string {
	precision := time.Second
	if result.Took < time.Minute {
		precision = time.Millisecond
	}
	how := " after " + typed.FormatDuration(result.Took.Round(precision))
	switch {
	case result.Err != nil:
		how = " to start: " + markdown.Escape(result.Err.Error())
	case result.Signal != 0:
		how += ", ended by " + cmp.Or(unix.SignalName(result.Signal), result.Signal.String())
	case result.Code != 0:
		how += fmt.Sprintf(" with exit code %d", result.Code)
	}
	host, _ := os.Hostname() // The message is useful without it.
	head := markdown.Bold(markdown.Escape(r.name)+" "+verb(result)) + markdown.Prefixed(" on ", markdown.Escape(host)) + how

	output := input.Plain(result.Output[len(result.Output)-outputBytes:])
	if output == "" || r.lines == 0 {
		return head
	}
	lines := strings.Split(output, "\n")
	shown := lines[max(0, len(lines)-int(r.lines)):]
	if result.Truncated || outputBytes < len(result.Output) || len(shown) < len(lines) {
		shown = append([]string{markdown.Ellipsis}, shown...)
	}
	return head + "\n\n" + markdown.CodeBlock("", strings.Join(shown, "\n"))
}
