package server_test

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
	"example.com/bothy/server/servertest"
)

// callEmpty sends an empty request without a token over gRPC.
func callEmpty(t *testing.T, conn *grpc.ClientConn, r route) error {
	name := fmt.Sprintf("/%s/%s", r.Parent().FullName(), r.Name())
	return conn.Invoke(t.Context(), name, &emptypb.Empty{}, &emptypb.Empty{})
}

func TestEveryRPCIsServedAndGuarded(t *testing.T) {
	n := start(t)
	public, internal := n.Dial(n.Addrs.GRPC), n.Dial(n.Addrs.InternalGRPC)
	withoutToken := map[protoreflect.Name]string{
		"CreateSession": "validation_failed", "GetWebhookKeys": "",
		"PostIncomingWebhook": "not_found", "PostIncomingWebhookWithBearer": "not_found",
	}
	for _, r := range routes() {
		want, listed := withoutToken[r.Name()]
		if !listed {
			want = "unauthenticated"
		}
		rest := n.Anonymous().Do(r.method, r.path(nothing), nil)
		if rest.Text("code") != want || rest.Header.Get("Correlation-Id") == "" {
			t.Errorf("%s over REST: got %d %s, want %q and a Correlation-Id", r.Name(), rest.Status, rest.Body, want)
		}
		if err := callEmpty(t, public, r); (err == nil) != (want == "") || err != nil && string(rpcerr.Decode(err).Code) != want {
			t.Errorf("%s over gRPC: got %v, want %q", r.Name(), err, want)
		}

		if r.policy.GetCredential() == bothyv1.Credential_CREDENTIAL_WEBHOOK {
			continue
		}
		if err := callEmpty(t, internal, r); status.Code(err) != codes.Unimplemented {
			t.Errorf("%s on the internal gRPC listener: got %v", r.Name(), err)
		}
		wantUnserved(t, r.method, "http://"+n.Addrs.InternalHTTP+"/api/v1"+r.path(nothing))
	}
}

func TestJunkIsRefusedOnEveryRoute(t *testing.T) {
	n := start(t)
	caller := n.Owner()
	refused := func(r route, what string, a answer) {
		t.Helper()
		if a.Status < 400 || a.Status >= 500 || a.Status == 401 || a.Text("detail") == "" {
			t.Errorf("%s with %s: got %d %s", r.Name(), what, a.Status, a.Body)
		}
	}
	for _, r := range routes() {
		if !r.needsToken() {
			continue
		}
		if strings.Contains(r.pattern, "{") {
			for _, id := range []string{"junk", "%00", "%FF", nothing, "00000000-0000-0000-0000-000000000000", strings.Repeat("f", 5000)} {
				refused(r, "the id "+id[:min(len(id), 40)], caller.Do(r.method, r.path(id), nil))
			}
		}
		if r.method != http.MethodGet && r.method != http.MethodDelete {
			for _, body := range []string{"{", "[]", "7", `{"no_such_member":1}`, "{}{}", "\x00", "{\"\xff\":1}", strings.Repeat("[", 1000)} {
				refused(r, fmt.Sprintf("the body %.20q", body), caller.Do(r.method, r.path(nothing), body))
			}
		}
	}
}

// Each member and each query parameter in turn gets values that it was not made for, in a request that is
// otherwise right and names things that exist. The server may take them or refuse them, but not fail.
func TestNoValueMakesTheServerFail(t *testing.T) {
	n := start(t)
	owner, alerts, sam := n.Owner(), n.Alerts(), n.User("sam")
	helper, pager, forum := newAgent(n), newApp(n), n.Channel("forum", "forum")
	put(owner, "/spaces/"+alerts.Space+"/operator", J{"agent_id": helper.ID}).Want(200)
	existing := strings.NewReplacer(
		"{space_id}", alerts.Space, "{channel_id}", alerts.ID, "{thread_id}", startThread(owner, forum, "Topic"),
		"{message_id}", say(owner, alerts.Thread, "@helper look"), "{run_id}", owner.Get("/runs").Text("items.0.id"),
		"{user_id}", sam.ID, "{principal_id}", sam.ID, "{agent_id}", helper.ID, "{app_id}", pager.ID, "{webhook_id}", n.Hook(alerts, nil).ID)
	right := map[protoreflect.Name]any{
		"name": "name", "handle": "sam", "display_name": "Sam", "password": servertest.Password, "title": "Title", "content_md": "Text",
		"first_message": J{"content_md": "Text"}, "target_channel_id": forum.ID, "subject_id": sam.ID, "target_kind": "instance",
		"level": "read", "enabled": false, "manifest": J{"slug": "other", "name": "Other", "scopes": J{}},
	}
	members := []any{
		"a\x00b", "", strings.Repeat("é", 3000), -1, 1e300, "9223372036854775808", []any{nil}, []any{"a\x00b"}, J{"a": 1},
		"0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999999Z", "315576000000s", "-1s", "0.000000001s", "00000000-0000-0000-0000-000000000000",
	}
	parameters := []string{"a\x00b", "\xff", "", "-1", "0", "9223372036854775807", "9223372036854775808", "1e9", nothing}
	check := func(r route, field protoreflect.Name, value any, a answer) {
		t.Helper()
		if a.Status >= 500 || a.Status == 401 && r.Name() != "CreateSession" && r.Name() != "StepUp" {
			t.Errorf("%s with %s = %.40q: got %d %s", r.Name(), field, fmt.Sprint(value), a.Status, a.Body)
		}
		if a.Text("code") == "validation_failed" && a.Text("errors.#") == "" {
			t.Errorf("%s with %s = %.40q names no member: %s", r.Name(), field, fmt.Sprint(value), a.Body)
		}
	}

	for _, r := range routes() {
		if r.IsStreamingServer() || r.policy.GetCredential() == bothyv1.Credential_CREDENTIAL_WEBHOOK || r.Name() == "ChangePassword" {
			continue
		}
		path := parameter.ReplaceAllLiteralString(existing.Replace(strings.TrimPrefix(r.pattern, "/api/v1")), nothing)
		var names []protoreflect.Name
		for i, fields := 0, r.Input().Fields(); i < fields.Len(); i++ {
			if name := fields.Get(i).Name(); !strings.Contains(r.pattern, "{"+string(name)+"}") {
				names = append(names, name)
			}
		}
		for _, name := range names {
			if r.method == http.MethodGet {
				for _, value := range parameters {
					check(r, name, value, owner.Get(path+"?"+string(name)+"="+url.QueryEscape(value)))
				}
				continue
			}
			for _, value := range members {
				body := J{string(name): value}
				for _, other := range names {
					if other != name && right[other] != nil {
						body[string(other)] = right[other]
					}
				}
				check(r, name, value, owner.Do(r.method, path, body))
			}
		}
	}
}

// Protobuf can carry times that neither JSON nor PostgreSQL can.
func TestATimeOutOfRangeIsRefusedOverGRPC(t *testing.T) {
	n := start(t)
	owner := n.Owner()
	tokens := bothyv1.NewTokenServiceClient(n.Dial(n.Addrs.GRPC))
	for _, seconds := range []int64{300_000_000_000, 1 << 50, math.MaxInt64, math.MinInt64} {
		_, err := tokens.CreateToken(servertest.WithToken(t.Context(), owner.Token),
			&bothyv1.CreateTokenRequest{PrincipalId: owner.ID, Name: "Script", ExpiresAt: &timestamppb.Timestamp{Seconds: seconds}})
		if err == nil || rpcerr.Decode(err).Code != fault.ValidationFailed {
			t.Errorf("a token that expires at %d: got %v", seconds, err)
		}
	}
	owner.Get("/principals/"+owner.ID+"/tokens").Want(200).Has("items.#", "0")
}
