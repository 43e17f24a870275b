package cli

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/names"
	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/cmd/bothy/internal/input"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/ops/config"
)

// minTruncatedBytes is the size below which a message is not worth truncating further.
const minTruncatedBytes = 256

// postOptions holds the target and the flags of bothy post.
type postOptions struct {
	where, title, id string
	code             bool
	retryFor         time.Duration
}

func (a *app) postCommand() *cobra.Command {
	var p postOptions
	cmd := &cobra.Command{
		Use:   "post CHANNEL [TEXT...]",
		Short: "Post a message",
		Long: `Post a message in Markdown, from the arguments or from standard input.

CHANNEL may also be a thread, as CHANNEL/TITLE or by id. Colour codes are dropped.
A text that is too long for the server keeps its beginning and its end, and says
what is left out. However often the command retries, there is one message.
Put -- before a text that begins with a hyphen.`,
		Example: `  bothy post alerts "Deploy **done**"
  df -h | bothy post alerts --code
  bothy post incidents --title "Disk full on db1" < notes.md`,
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return a.completeNames(names.Thread)(cmd, args, prefix)
		},
	}
	cmd.Flags().StringVar(&p.title, "title", "", "start a thread with this `TITLE`, which a forum needs")
	cmd.Flags().BoolVar(&p.code, "code", false, "show the text as it is, in a code block")
	cmd.Flags().StringVar(&p.id, "id", "", "the client_msg_id, a `UUIDv7`, so that a second run posts nothing more")
	durationFlag(cmd, &p.retryFor, "retry-for", "1m", "how long to keep trying while the server is away")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := a.messageText(cmd.Context(), args[1:])
		if err != nil {
			return err
		}
		if p.where = args[0]; p.id == "" {
			p.id = ids.New().String()
		} else if !ids.Of(p.id).IsV7() {
			return input.Invalidf("--id: give a UUID of version 7.")
		}
		message, err := a.post(cmd.Context(), p, text)
		if err != nil || !a.out.JSON {
			return err
		}
		return a.out.Object(message)
	}
	return cmd
}

// messageText returns the words, or standard input if there are none.
func (a *app) messageText(ctx context.Context, words []string) (string, error) {
	content := []byte(strings.Join(words, " "))
	if len(words) == 0 || slices.Equal(words, []string{input.Stdin}) {
		if !input.Piped() {
			a.info("Type the message, then Ctrl-D.")
		}
		var err error
		if content, err = input.Bytes(ctx, input.Stdin); err != nil {
			return "", err
		}
	}
	text := input.Plain(string(content))
	switch {
	case bytes.IndexByte(content, 0) >= 0:
		return "", input.Invalidf("The input has NUL bytes, so it is not UTF-8 text. Nothing was posted.")
	case text == "":
		return "", input.Invalidf("There is no text. Give it as an argument or on standard input.")
	case !utf8.Valid(content): // An alert with a few odd bytes is better than none.
		warn("The text is not all UTF-8. The other bytes become \uFFFD.")
	}
	return text, nil
}

// post sends text, and truncates it further each time the server finds it too large. The client cannot know
// the configured limit, so it tries the default first and then halves.
func (a *app) post(ctx context.Context, p postOptions, text string) (message *v1.Message, err error) {
	kind := names.Thread
	if p.title != "" {
		kind = names.Channel
	}
	retry := remote.Retry{For: p.retryFor, If: remote.Transient, Warn: warn}
	fullSize, defaultLimit := len(p.content(text)), int(config.Default().Message.MaxContentBytes)
	for limit := fullSize; ; {
		content := p.truncate(limit, text)
		err = retry.Do(ctx, func() error {
			where, err := a.names.Resolve(ctx, kind, p.where)
			if err == nil {
				message, err = a.send(ctx, p, where, content)
			}
			return err
		})
		if err == nil && limit < fullSize {
			warn("The text is larger than message.max_content_bytes, so its middle was left out.")
		}
		if !fault.Is(err, fault.PayloadTooLarge) || limit/2 < minTruncatedBytes {
			return message, err
		}
		if limit > defaultLimit {
			limit = defaultLimit
		} else {
			limit /= 2
		}
	}
}

func (a *app) send(ctx context.Context, p postOptions, where, content string) (*v1.Message, error) {
	if p.title == "" {
		return v1.NewMessageServiceClient(a.api).CreateMessage(ctx, &v1.CreateMessageRequest{ThreadId: where, ContentMd: content, ClientMsgId: &p.id})
	}
	started, err := v1.NewThreadServiceClient(a.api).CreateThread(ctx, &v1.CreateThreadRequest{
		ChannelId: where, Title: p.title, FirstMessage: &v1.FirstMessage{ContentMd: content, ClientMsgId: &p.id},
	})
	return started.GetFirstMessage(), err
}

func (p postOptions) content(text string) string {
	if p.code {
		return markdown.CodeBlock("", text)
	}
	return text
}

// truncate returns the content for text in at most limit bytes. It removes the middle, since the start of a
// log says what ran and the end says what went wrong.
func (p postOptions) truncate(limit int, text string) string {
	content := p.content(text)
	for keep := min(limit, len(text)) / 2; len(content) > limit && keep > 0; keep -= max(keep/64, 32) {
		head, tail := strings.ToValidUTF8(text[:keep], ""), strings.ToValidUTF8(text[len(text)-keep:], "")
		if end := strings.LastIndexByte(head, '\n'); end > keep/2 {
			head = head[:end]
		}
		if start := strings.IndexByte(tail, '\n'); start < keep/2 {
			tail = tail[start+1:]
		}
		content = p.content(fmt.Sprintf("%s\n\n(%d bytes left out)\n\n%s", head, len(text)-len(head)-len(tail), tail))
	}
	return content
}
