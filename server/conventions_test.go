package server_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

func TestProblems(t *testing.T) {
	n := start(t, func(c *config.Config) { c.HTTP.MaxJSONBodyBytes = 2048 })
	owner := n.Owner()
	huge := J{"name": strings.Repeat("a", 2048)}
	for code, a := range map[string]answer{
		"validation_failed":      owner.Post("/spaces", J{"name": 7}).Want(400).Has("errors.0.pointer", "/name", "errors.0.code", "invalid_type"),
		"malformed_request":      owner.Post("/spaces", `{"name":}`).Want(400),
		"unauthenticated":        n.Anonymous().Post("/spaces", huge).Want(401), // Before the body is looked at.
		"not_found":              owner.Get("/nowhere").Want(404).Has("instance", "/api/v1/nowhere"),
		"method_not_allowed":     del(owner, "/spaces").Want(405),
		"payload_too_large":      owner.Post("/spaces", huge).Want(413),
		"unsupported_media_type": owner.Post("/spaces", "<name/>", "Content-Type", "application/xml").Want(415),
	} {
		a.Has("code", code, "type", "urn:bothy:problem:"+code, "status", strconv.Itoa(a.Status), "correlation_id", a.Header.Get("Correlation-Id"))
		wantHeader(t, a, "Content-Type", "application/problem+json")
		if a.Text("title") == "" || a.Text("detail") == "" || a.Text("correlation_id") == "" {
			t.Errorf("an incomplete problem: %s", a.Body)
		}
	}
	// The path decides what is changed, not the body.
	patch(owner, "/spaces/"+n.Alerts().Space, J{"name": "All", "space_id": nothing}).Want(400).Has("errors.0.code", "unknown_member")
	n.Anonymous().Get("/openapi.json").Want(200)
}

func TestGRPCTellsTheSameFacts(t *testing.T) {
	n := start(t, func(c *config.Config) { c.HTTP.MaxJSONBodyBytes = 2048 })
	spaces := bothyv1.NewSpaceServiceClient(n.Dial(n.Addrs.GRPC))
	create := func(c *client, name string, want codes.Code) *fault.Error {
		var header metadata.MD
		_, err := spaces.CreateSpace(servertest.WithToken(t.Context(), c.Token), &bothyv1.CreateSpaceRequest{Name: name}, grpc.Header(&header))
		if status.Code(err) != want || len(header.Get("correlation-id")) != 1 || len(header.Get("ratelimit")) != 1 {
			t.Fatalf("got %v with %v, want %v", err, header, want)
		}
		return rpcerr.Decode(err)
	}
	if f := create(n.User("sam"), "Ops", codes.PermissionDenied); f.Code != fault.Forbidden || f.Reason != "owner_only" {
		t.Errorf("got %v", f)
	}
	if f := create(n.Owner(), " ", codes.InvalidArgument); len(f.Fields) != 1 || f.Fields[0].Pointer != "/name" || f.Fields[0].Code != fault.Empty {
		t.Errorf("got %v with %v", f, f.Fields)
	}
	wantError(t, create(n.Owner(), strings.Repeat("a", 2049), codes.ResourceExhausted), "http.max_json_body_bytes")
}

func TestRateLimits(t *testing.T) {
	n := start(t, func(c *config.Config) { c.RateLimit.RL.Write = config.Rate{PerMinute: 1, Burst: 2} })
	owner, alerts := n.Owner(), n.Alerts()
	sam := member(n, "sam", alerts, "write")
	post := func(c *client, status, left int) answer {
		t.Helper()
		a := c.Post(messagesOf(alerts.Thread), J{"content_md": "Hello"}).Want(status)
		wantHeader(t, a, "RateLimit-Policy", `"rl.write";q=1;w=60`)
		if got := a.Header.Get("RateLimit"); !strings.HasPrefix(got, `"rl.write";r=`+strconv.Itoa(left)+";t=") {
			t.Errorf("RateLimit is %q, want %d left", got, left)
		}
		return a
	}
	post(sam, 201, 1)
	post(tokenFor(sam, sam.ID), 201, 0) // The bucket is the principal's, not the token's.
	wait, err := strconv.Atoi(post(sam, 429, 0).Has("code", "rate_limited").Header.Get("Retry-After"))
	if err != nil {
		t.Fatal(err)
	}
	post(owner, 201, 1)
	wantHeader(t, sam.Get("/me").Want(200), "RateLimit-Policy", `"rl.read";q=1000000;w=60`)
	wantHeader(t, sam.Post("/spaces", J{"name": "Ops"}).Want(403), "RateLimit-Policy", `"rl.admin";q=1000000;w=60`)

	n.Clock.Advance(time.Duration(wait) * time.Second)
	post(sam, 201, 0)
}

func TestNoSecretReachesTheLogOrASpan(t *testing.T) {
	n := start(t)
	sam := n.User("sam")
	script := tokenFor(sam, sam.ID)
	signIn(n, wrongPassword, wrongPassword).Want(401)
	told := script.Get("/channels/"+script.Token).Want(400).Body + script.Get("/"+script.Token).Want(404).Body
	script.Get("/me?access_token=" + script.Token).Want(200)
	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
	told += n.Log()
	for _, span := range n.Spans.GetSpans() {
		for _, a := range span.Attributes {
			told += " span " + a.Value.String()
		}
	}
	if !strings.Contains(told, " span "+sam.ID) || !strings.Contains(n.Log(), sam.ID) {
		t.Fatal("the calls left no log or no spans")
	}
	for _, secret := range []string{sam.Token, script.Token, servertest.Password, wrongPassword, n.File(instance.OwnerPasswordFile)} {
		if strings.Contains(told, secret) {
			t.Errorf("%q has leaked", secret)
		}
	}
}
