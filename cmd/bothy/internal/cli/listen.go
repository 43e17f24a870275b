package cli

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/names"
	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/cmd/bothy/internal/input"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/outgoing/sign"
)

const listenSecretFile remote.File = "listen-secret"

// listener delivers events as a subscription would.
type listener struct {
	*app
	forward         string
	channels, types []string
	attempts        uint
	includeOwn      bool

	receiver *remote.Poster
	key      []byte
}

func (a *app) listenCommand() *cobra.Command {
	l := &listener{app: a}
	subscribable := words.As[string](eventtype.Subscribable)
	cmd := &cobra.Command{
		Use:   "listen --forward URL",
		Short: "Deliver events to a receiver on this machine",
		Long: `Read the event stream and post each event to a receiver that you are writing,
shaped and signed like a delivery, with no tunnel and no subscription.

The whsec_ secret is generated on this machine and stays the same. Events go out in
order, and wait while the receiver is down.`,
		Example: "  bothy listen --print-secret\n  bothy listen --forward http://localhost:3000/events --channel alerts",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.StringVar(&l.forward, "forward", "", "post each event to this `URL`")
	flags.StringSliceVar(&l.channels, "channel", nil, "only the events of these `CHANNELS`")
	flags.StringSliceVar(&l.types, "event", nil, "only these event `TYPES`")
	flags.UintVar(&l.attempts, "attempts", 3, "skip an event once the receiver has refused it `N` times")
	flags.BoolVar(&l.includeOwn, "include-own", false, "with an app's token, also deliver its own messages")
	after := flags.Int64("after", 0, "begin after this `SEQ`, and not now")
	printSecret := flags.Bool("print-secret", false, "print the signing secret and end")
	cmd.MarkFlagsOneRequired("forward", "print-secret")
	cmd.MarkFlagsMutuallyExclusive("forward", "print-secret")
	_ = cmd.RegisterFlagCompletionFunc("channel", a.completeNames(names.Channel))
	_ = cmd.RegisterFlagCompletionFunc("event", cobra.FixedCompletions(subscribable, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if i := slices.IndexFunc(l.types, func(t string) bool { return !slices.Contains(subscribable, t) }); i >= 0 {
			return input.Invalidf("--event: %q is none of %s.", l.types[i], strings.Join(subscribable, ", "))
		}
		if len(l.types) == 0 {
			l.types = subscribable
		}
		if l.key, err = listenKey(cmd.Context()); err != nil {
			return err
		}
		if *printSecret {
			_, err = fmt.Fprintln(a.out.Out, sign.Secret(l.key).Reveal())
			return err
		}
		if !flags.Changed("after") {
			after = nil
		}
		return l.listen(cmd.Context(), after)
	}
	return cmd
}

// listenKey returns this machine's signing key, generating it on first use.
func listenKey(ctx context.Context) ([]byte, error) {
	path, err := listenSecretFile.Path()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		key := make([]byte, 32)
		_, _ = rand.Read(key) // It never fails.
		return key, secret.WriteFile(path, sign.Secret(key))
	}
	text, err := input.Text(ctx, path)
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), "whsec_"))
	if err != nil || len(key) == 0 {
		return nil, input.Invalidf("There is no whsec_ secret in %s. Remove the file to generate a new one.", path)
	}
	return key, nil
}

func (l *listener) listen(ctx context.Context, after *int64) error {
	if !strings.Contains(l.forward, "://") {
		l.forward = "http://" + l.forward
	}
	to, err := url.Parse(l.forward)
	if err != nil || !markdown.IsWebURL(l.forward) {
		return input.Invalidf("--forward: give a URL such as http://localhost:3000/events.")
	}
	if l.receiver, err = remote.NewPoster(to, l.api.CAFile); err != nil {
		return err
	}
	if l.channels, err = l.resolveChannels(ctx, l.channels); err != nil {
		return err
	}
	me, err := v1.NewSessionServiceClient(l.api).GetMe(ctx, &v1.GetMeRequest{})
	if err != nil {
		return err
	}
	request := watchRequest(l.channels)
	request.After = after
	return l.api.Follow(ctx, request, remote.Follower{
		Started: func(seq int64) error {
			warn("Forwarding the events after seq %d to %s. For the secret, run bothy listen --print-secret.", seq, to.Host)
			return nil
		},
		Event: func(e *v1.Event) error {
			own := me.GetKind() == "app" && e.GetPayload().GetMessage().GetAuthor().GetId() == me.GetId()
			if own && !l.includeOwn || !matchesFilter(l.types, e.GetType()) || !matchesFilter(l.channels, e.GetScope().GetChannelId()) {
				return nil
			}
			return l.deliver(ctx, e)
		},
	})
}

// deliver retries until the receiver accepts the event or has rejected it --attempts times.
func (l *listener) deliver(ctx context.Context, e *v1.Event) error {
	e.SubscriptionId = new(ids.Derive(string(l.key)).String())
	body, err := call.JSON.Marshal(e)
	if err != nil {
		return err
	}
	var rejections uint
	return remote.Retry{For: remote.Forever, If: remote.Transient, Warn: warn}.Do(ctx, func() error {
		now := time.Now()
		header := http.Header{}
		header.Set("Webhook-Id", e.GetId())
		header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
		header.Set("Webhook-Signature", sign.Set{HMAC: [][]byte{l.key}}.Header(append(sign.AppendPrefix(nil, e.GetId(), now), body...)))
		reply, err := l.receiver.Post(ctx, header, body)
		if err != nil {
			return err
		}
		switch reply.Status {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return fault.Busy(fmt.Sprintf("The receiver is not ready: it answered %d.", reply.Status), nil)
		}
		attempt := &v1.WebhookDelivery{EventId: e.GetId(), EventSeq: e.GetSeq(), EventType: &e.Type, Status: "succeeded", Attempt: int32(rejections + 1), ResponseCode: new(int32(reply.Status))}
		if !reply.OK() {
			attempt.Status = "failed"
			if rejections++; rejections < l.attempts {
				return fault.Busy(fmt.Sprintf("The receiver answered %d to seq %d.", reply.Status, e.GetSeq()), nil)
			}
		}
		return l.out.Row(attempt, "event_seq event_type response_code status")
	})
}
