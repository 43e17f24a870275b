package cli_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/pquerna/otp/totp"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// Nothing but the program talks to this server, so its spans show which RPCs have a command that works.
func TestEveryRPCIsReachable(t *testing.T) {
	receiver := outgoingtest.Start(t)
	// The tour turns the clock back, which a bucket takes for a debt of that length.
	n := servertest.Start(t, receiver.Allow, func(c *config.Config) { c.RateLimit.RL.Admin.Burst = 10_000 })
	sh := atServer(t, n)
	tourChat(sh)
	tourPeople(sh, n)
	tourAgents(sh)
	tourWebhooks(sh)
	tourApps(sh, receiver)
	sh.ok("logout")

	stop(t, n)
	called := map[string]bool{}
	for _, span := range n.Spans.GetSpans() {
		called[span.Name[strings.LastIndexByte(span.Name, '/')+1:]] = true
	}
	for file := range func(yield func(protoreflect.FileDescriptor) bool) {
		protoregistry.GlobalFiles.RangeFilesByPackage("bothy.v1", yield)
	} {
		for i := range file.Services().Len() {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				if !called[string(methods.Get(j).Name())] {
					t.Errorf("no command called %s", methods.Get(j).FullName())
				}
			}
		}
	}
}

func tourChat(sh shell) {
	sh.ok("space", "create", "Old")
	sh.has("name", "New", "space", "rename", "old", "New")
	sh.has("name", "New", "space", "get", "new")
	sh.ok("space", "delete", "New")
	sh.has("#.name", `["General"]`, "space", "list")

	sh.has("kind", "forum", "channel", "create", "General", "incidents", "--forum")
	sh.has("[retention,read_only]", `["2592000s",true]`, "channel", "update", "incidents", "--retention", "30d", "--read-only")
	sh.has("#", "2", "channel", "list", "General")
	message := sh.json("id", "post", "alerts", "first")
	sh.ok("channel", "mark-read", "alerts")
	sh.has("view.unread", "false", "channel", "get", "alerts")
	sh.piping("second\n").has("content_md", "second", "message", "edit", message)
	sh.ok("thread", "create", message, "Why")
	sh.ok("thread", "rename", "alerts/Why", "How")
	sh.ok("thread", "move", "alerts/How", "incidents")
	sh.has("title", "How", "thread", "get", "incidents/How")
	sh.ok("message", "delete", message)
	sh.has("#", "0", "message", "list", "alerts")
	sh.ok("channel", "archive", "incidents")
	sh.has("@reverse.0.type", "channel.archived", "event", "list")
	sh.start("event", "watch", "--after", "0").await("channel.archived").signal(os.Interrupt).exits(0)

	sh.has("maintenance", "true", "instance", "maintenance", "on")
	sh.fails(7, "", "space", "create", "Later")
	sh.ok("instance", "maintenance", "off")
	sh.has("maintenance", "false", "instance", "get")
}

func tourPeople(sh shell, n *servertest.Node) {
	sh.piping("EXAMPLE-first").ok("user", "create", "sam")
	sh.has("display_name", "Sam", "user", "update", "@sam", "--name", "Sam")
	sh.ok("user", "disable", "sam")
	sh.ok("user", "enable", "sam")
	sh.piping("EXAMPLE-second").ok("user", "reset-password", "sam")
	sh.has("#.handle", `["admin","sam"]`, "user", "list")
	sh.has(`#(handle=="sam").kind`, "user", "principal", "list")
	sh.ok("grant", "create", "sam", "write", "--channel", "alerts", "--manage")
	sh.has("target_kind", "instance", "grant", "create", "sam", "read", "--instance")
	sh.has("capabilities.0", "manage", "grant", "get", "sam/alerts")
	sh.ok("grant", "delete", "sam/instance")
	sh.has("#.level", `["write"]`, "grant", "list", "alerts", "--for", "sam")

	n.Clock.Advance(2 * n.Config.Auth.StepUpMaxAge)
	defer n.Clock.Advance(-2 * n.Config.Auth.StepUpMaxAge)
	sam := elsewhere(sh.t, n)
	sam.piping("EXAMPLE-second").ok("login", "sam")
	sam.has("#", "1", "webhook", "list")
	sam.piping("EXAMPLE-third").ok("user", "change-password")
	code, _ := totp.GenerateCode(sam.json("secret", "totp", "enroll"), n.Clock.Now())
	sam.piping(code).ok("totp", "confirm")
	sh.has("totp_enabled", "true", "user", "get", "sam")
	sam.ok("token", "create", "ci", "--expires", "90d")
	sh.ok("token", "revoke", "sam/ci")
	sam.has("#", "0", "token", "list")
	sh.ok("totp", "remove", "sam")
	sh.has("0.action", "user.remove_totp", "audit", "list", "--actor", "admin", "-n", "1")
}

func tourAgents(sh shell) {
	sh.ok("agent", "create", "helper")
	sh.ok("agent", "rename", "helper", "Helper")
	sh.has("display_name", "Helper", "agent", "get", "helper")
	sh.ok("grant", "create", "helper", "write", "--space", "General")
	sh.ok("space", "operator", "General", "helper")
	sh.has("free_response", "true", "channel", "free-response", "alerts", "on")
	sh.ok("post", "alerts", "Anyone?")
	agent := sh.with("BOTHY_TOKEN=" + sh.ok("token", "create", "main", "--for", "helper"))
	run := agent.json("0.id", "agent-run", "list", "--state", "queued")
	agent.has("state", "running", "agent-run", "start", run)
	agent.ok("agent-run", "finish", run, "--failed")
	sh.has("state", "failed", "agent-run", "get", run)
	sh.has("#", "1", "agent", "list")
	sh.ok("agent", "delete", "helper")
}

func tourWebhooks(sh shell) {
	sh.ok("webhook", "create", "alerts", "Monitor", "--expect-every", "25h")
	sender := sh.with("BOTHY_WEBHOOK_URL=" + sh.ok("webhook", "rotate", "alerts/Monitor", "--overlap", "1h"))
	sender.piping("plain text").ok("webhook", "send")
	sender.piping(`{"state": "up"}`).fails(2, "", "webhook", "send", "--bearer")
	sh.has("0.status", "400", "webhook", "requests", "Monitor")
	sh.ok("webhook", "update", "Monitor", "--template-file", sh.file("t.cel", "\uFEFF'It is ' +\r\n  body.state\r\n"))
	sh.piping(`{"state": "up"}`).has("content_md", "It is up", "webhook", "preview", "Monitor", "-")
	sh.fails(2, "bad.cel", "webhook", "update", "Monitor", "--template-file", sh.file("bad.cel", "1 +"))
	sh.has("expect_every", "90000s", "webhook", "get", "monitor")
	sh.ok("webhook", "revoke", "Monitor")
	sh.ok("webhook", "create", "alerts")
	sh.has("#.name", `["Webhook","Webhook-2"]`, "webhook", "list", "alerts")
}

func tourApps(sh shell, receiver *outgoingtest.Receiver) {
	sh.fails(2, "line 1", "app", "install", sh.file("bad.json", `{"slug": "pager",}`))
	sh.ok("app", "install", sh.file("pager.json", `{"slug": "pager", "name": "Pager", "events": ["message.created"],
		"scopes": {"required": ["messages:read", "events:subscribe"], "optional": ["messages:write"]}}`))
	sh.has("granted_scopes.#", "3", "app", "set-scopes", "pager", "messages:read,messages:write", "events:subscribe")
	sh.ok("app", "suspend", "pager")
	sh.has("state", "suspended", "app", "get", "Pager")
	sh.ok("app", "resume", "pager")
	sh.ok("grant", "create", "pager", "read", "--instance")

	first := sh.ok("subscription", "create", "pager", receiver.URL, "--headers-file", sh.file("headers", "X-Key: EXAMPLE\r\n"))
	if second := sh.ok("subscription", "rotate", "pager"); !strings.HasPrefix(second, "whsec_") || second == first {
		sh.t.Errorf("the secrets are %q and %q", first, second)
	}
	sh.has("subscription.channel_ids.#", "1", "subscription", "update", receiver.URL, "--channel", "alerts")
	sh.ok("subscription", "test", "pager")
	sh.has("subscription.state", "paused", "subscription", "pause", "pager")
	sh.has("subscription.state", "active", "subscription", "resume", "pager")
	receiver.Answer(outgoingtest.Status(http.StatusServiceUnavailable))
	sh.fails(1, "did not take", "subscription", "test", "pager")
	sh.ok("post", "alerts", "page me")
	receiver.Wait(3)
	delivery := sh.json("0.id", "delivery", "list", "pager", "--status", "pending")
	servertest.Eventually(sh.t, "the attempt", func() bool { return sh.json("0.response_code", "delivery", "attempts", delivery) == "503" })
	sh.ok("delivery", "skip", delivery)
	sh.has("status", "dead", "delivery", "get", delivery)
	sh.ok("delivery", "redeliver", delivery)
	sh.ok("subscription", "replay", "pager", "1h")
	sh.has("#", "24", "subscription", "stats", "pager")
	sh.has("header_names.#", "1", "subscription", "get", "pager")
	sh.ok("subscription", "delete", "pager")
	sh.has("#", "0", "subscription", "list")
	sh.ok("signing-key", "rotate")
	sh.has("#", "2", "signing-key", "list")
	sh.ok("app", "uninstall", "pager")
}
