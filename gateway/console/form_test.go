package console

import (
	"io/fs"
	"net/url"
	"regexp"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
)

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
