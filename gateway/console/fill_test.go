package console

import (
	"net/url"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
)

func TestFill(t *testing.T) {
	for query, want := range map[string]proto.Message{
		"name=+a+&topic=&retention=&read_only=false&sender=x":  &pb.UpdateChannelRequest{Name: new("a"), Topic: new(""), Retention: &durationpb.Duration{}, ReadOnly: new(false)},
		"title=a&parent_message_id=&first_message.content_md=": &pb.CreateThreadRequest{Title: "a"},
		"first_message.content_md=+a+&title.x=b":               &pb.CreateThreadRequest{FirstMessage: &pb.FirstMessage{ContentMd: " a "}},
		"scopes=a&scopes=&scopes=b&expires_at=":                &pb.CreateTokenRequest{Scopes: []string{"a", "b"}},
		"before_seq=7&limit=":                                  &pb.ListMessagesRequest{BeforeSeq: new(int64(7))},
	} {
		form, _ := url.ParseQuery(query)
		got := want.ProtoReflect().New().Interface()
		if err := fill(got, form); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s: got {%v} and %v, want {%v}", query, got, err, want)
		}
	}
}

func TestFillReportsEveryInvalidInput(t *testing.T) {
	err := fill(&pb.UpdateChannelRequest{}, url.Values{"name": {"a"}, "read_only": {"maybe"}, "retention": {"30", "31"}})
	if got := fault.From(err).Fields; len(got) != 2 || got[0].Pointer != "/read_only" || got[1].Pointer != "/retention" {
		t.Errorf("got %v", err)
	}
}
