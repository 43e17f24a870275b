package console

import (
	"io/fs"
	"net/url"
	"regexp"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/fault"
)

func TestSpansAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 0, "0": 0, "90s": 90 * time.Second, " 1H 30M ": 90 * time.Minute, "1.5h": 90 * time.Minute, "30 d": 30 * day, "1d12h": 36 * time.Hour,
	} {
		if got, ok := parseSpan(text); !ok || got != want {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
	}
	for _, text := range []string{"30", "1,5h", "1 5h", "-1h", "1d-1h", "d", "3 months", "99999999d", "65535d2562047h"} {
		if got, ok := parseSpan(text); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestASavedSpanStaysTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(0, int64(36500*day)).Draw(t, "span"))
		text := formatSpan(durationpb.New(want))
		if got, ok := parseSpan(text); !ok || got != want {
			t.Fatalf("%v was written as %q and read as %v", want, text, got)
		}
	})
}

func TestEveryFormHasItsActionAndEveryActionAForm(t *testing.T) {
	actions, used := newClients(nil).actions(), map[string]bool{}
	names, _ := fs.Glob(files, "*/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		for _, match := range regexp.MustCompile(`/do/(\w+)`).FindAllStringSubmatch(string(content), -1) {
			if used[match[1]] = true; actions[match[1]] == nil {
				t.Errorf("%s posts to %s, which does not exist", name, match[0])
			}
		}
	}
	for name := range actions {
		if !used[name] {
			t.Errorf("no form posts to %s", name)
		}
	}
}

func FuzzFill(f *testing.F) {
	for _, seed := range []string{
		"manifest.scopes.required=a&manifest.name=b", `manifest={"slug":"a"}`, "headers=A:+b%0D%0A&channel_ids=&state=paused",
		"expect_every=1d&name.x=y&expect_every.seconds=1", "expires_at=2027-01-01T00:00:00Z&limit=1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		form, _ := url.ParseQuery(query)
		for _, request := range []proto.Message{
			&pb.InstallAppRequest{}, &pb.UpdateWebhookSubscriptionRequest{}, &pb.CreateIncomingWebhookRequest{}, &pb.CreateTokenRequest{}, &pb.ListRunsRequest{},
		} {
			if err := fill(request, form); err != nil && !fault.Is(err, fault.ValidationFailed) {
				t.Fatal(err)
			}
			if _, err := proto.Marshal(request); err != nil {
				t.Fatal(err)
			}
		}
	})
}
