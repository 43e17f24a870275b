package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server/base/markdown"
)

// webhookFlags adds the flags that give a webhook's URL, and returns the function that reads it. Errors never
// quote the URL, because it contains the token.
func webhookFlags(cmd *cobra.Command) func(context.Context) (*url.URL, error) {
	given := cmd.Flags().String("webhook", "", "the webhook's `URL` (BOTHY_WEBHOOK_URL); other users can see an argument")
	file := cmd.Flags().String("webhook-file", "", "read the webhook's URL from this `FILE`")
	cmd.MarkFlagsMutuallyExclusive("webhook", "webhook-file")
	return func(ctx context.Context) (_ *url.URL, err error) {
		text := cmp.Or(*given, os.Getenv("BOTHY_WEBHOOK_URL"))
		if *file != "" {
			if text, err = input.Text(ctx, *file); err != nil {
				return nil, err
			}
		}
		u, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
		if err != nil || !markdown.IsWebURL(u.String()) {
			return nil, input.Invalidf("Give the URL of one webhook, and nothing else, in --webhook-file, BOTHY_WEBHOOK_URL or --webhook.")
		}
		return u, nil
	}
}

// durationFlag adds a flag with the same duration syntax as the rest of Bothy, which pflag's own lacks.
func durationFlag(cmd *cobra.Command, d *time.Duration, name, fallback, help string) {
	*d, _ = input.Duration(fallback) // The fallback is a constant.
	cmd.Flags().Func(name, fmt.Sprintf("%s, as a `DURATION` (default %s)", help, fallback), func(text string) (err error) {
		if *d, err = input.Duration(text); err != nil {
			return errors.New(describe(err))
		}
		return nil
	})
}
