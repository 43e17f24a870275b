package gateway

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

const testDepth = 4

func decodeApp(body, contentType string) (*bothyv1.InstallAppRequest, error) {
	request := &bothyv1.InstallAppRequest{}
	return request, decodeRequest([]byte(body), contentType, testDepth, request.ProtoReflect())
}

func TestBodiesAsPeopleSendThem(t *testing.T) {
	const clean = `{"manifest":{"slug":"pager"}}`
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, body := range []string{clean, "\ufeff" + clean, utf16, "\r\n " + clean + "\r\n", `{"manifest":{"slug":"pager"},"granted_scopes":null}`} {
		for _, contentType := range []string{"", "Application/JSON; charset=utf-8", "application/merge-patch+json", "text/plain", "application/x-www-form-urlencoded"} {
			if request, err := decodeApp(body, contentType); err != nil || request.GetManifest().GetSlug() != "pager" {
				t.Errorf("%q as %q: got %v, %v", body, contentType, request, err)
			}
		}
	}
}

var refusedBodies = map[string]string{
	`{"manifest":}`:                         "not valid JSON at offset 12",
	`{"manifest":{},}`:                      "not valid JSON at offset 14",
	`{"manifest":{},"manifest":{}}`:         "duplicate",
	`{"manifest":{"name":"caf` + "\xe9\"}}": "invalid UTF-8",
	`{"manifest":{`:                         "not valid JSON",
	`{} {}`:                                 "not valid JSON at offset 3",
	`[[[[[]]]]]`:                            "http.max_json_depth",
	`[]`:                                    "Send a JSON object.",
	`{"manifest":"pager"}`:                  "/manifest: Send a JSON object.",
	`{"manifest":{"slug":7}}`:               "/manifest/slug: Send a string.",
	`{"manifest":{"scopes":{"required":"a"}}}`: "/manifest/scopes/required: Send an array of strings.",
	`{"grantedScopes":[]}`:                     "/grantedScopes: There is no such member. Did you mean one of these: manifest, granted_scopes",
	`{"a/b":1}`:                                "/a~1b: There is no such member.",
}

func TestARefusalSaysWhere(t *testing.T) {
	for body, want := range refusedBodies {
		if _, err := decodeApp(body, ""); err == nil || !strings.Contains(fault.From(err).Detail, want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestWhatIsEncodedIsDecoded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := &bothyv1.InstallAppRequest{
			GrantedScopes: rapid.SliceOf(rapid.String()).Draw(t, "scopes"),
			Manifest: &bothyv1.Manifest{
				Name: rapid.String().Draw(t, "name"), Delivery: &bothyv1.ManifestDelivery{EventsUrl: rapid.String().Draw(t, "url")},
			},
		}
		body, _ := call.JSON.Marshal(want)
		if got, err := decodeApp(string(body), ""); err != nil || !proto.Equal(got, want) {
			t.Fatalf("%s: got %v, %v", body, got, err)
		}
	})
}

// A body is either refused in words that gRPC can carry, or read just as protojson reads it.
func FuzzDecodeRequest(f *testing.F) {
	f.Add(`{"manifest":{"slug":"pager","scopes":{"required":["messages:read"]}},"granted_scopes":null}`)
	for body := range refusedBodies {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, err := decodeApp(body, "")
		if err != nil {
			if f := fault.From(err); f.Code.Status() != 400 || !utf8.ValidString(f.Detail) {
				t.Errorf("got %q", err)
			}
			return
		}
		if want := (&bothyv1.InstallAppRequest{}); json.Valid([]byte(body)) && strings.TrimSpace(body) != "null" {
			if err := protojson.Unmarshal([]byte(body), want); err != nil || !proto.Equal(got, want) {
				t.Errorf("got %v, and protojson %v, %v", got, want, err)
			}
		}
	})
}
