package cli_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

func TestRun(t *testing.T) {
	n := servertest.Start(t, func(c *config.Config) { c.Message.MaxContentBytes = 4000 })
	alerts := n.Alerts()
	hook := n.Hook(alerts, nil)
	sh := elsewhere(t, n).with("BOTHY_WEBHOOK_URL=" + hook.URL)
	posted := func(parts ...string) {
		t.Helper()
		got := messages(n, alerts.Thread)[0]
		for _, part := range parts {
			if !strings.Contains(got, part) || strings.Contains(got, "EXAMPLE") {
				t.Errorf("want %q, and no argument, in %q", part, got)
			}
		}
	}

	p := sh.piping("in\n").start("run", "--name", "Back*up", "--", "sh", "-c", "cat; echo warning >&2; exit 3", "EXAMPLE").exits(3)
	if p.out.String() != "in\n" || p.err.String() != "warning\n" {
		t.Errorf("stdout %q, stderr %q", p.out.String(), p.err.String())
	}
	posted(`**Back\*up failed**`, "exit code 3", "warning")
	sh.ok("run", "-n", "2", "seq", "100000")
	posted("**seq succeeded**", "```\n...\n99999\n100000\n```")
	sh.ok("run", "-n", "5000", "seq", "9000")
	posted("8999\n9000\n```")
	sh.ok("run", "--only-failure", "true")
	posted("seq")
	sh.fails(127, "not found", "run", "no-such-program")
	posted("failed", "to start")
	sh.start("run", "sh", "-c", "echo ready; exec sleep 600").await("ready").signal(syscall.SIGTERM).exits(143)
	posted("ended by SIGTERM")
	sh.onTerminal("run", "sh", "-c", "echo ready; exec sleep 600").await("ready").press("\x03").exits(130)
	posted("ended by SIGINT")

	forum := n.Hook(n.Channel("jobs", "forum"), nil)
	sh.ok("run", "--webhook-file", sh.file("url", "\uFEFF"+forum.URL+"\r\n"), "true")
	atServer(t, n).has("0.title", "true succeeded", "thread", "list", "jobs")

	atServer(t, n).ok("webhook", "revoke", hook.ID)
	if text := sh.start("run", "true").exits(0).said("not posted", "404").text(); strings.Contains(text, hook.Token()) {
		t.Errorf("the token was shown: %s", text)
	}
	elsewhere(t, n).fails(2, "BOTHY_WEBHOOK_URL", "run", "true")
	// With --only-failure, nothing would be sent even if this were let through.
	sh.fails(2, "--plaintext", "run", "--webhook", "http://example.com/hooks/EXAMPLE", "--only-failure", "true")
}

func TestRunPostsOnceThoughAnswersAreLost(t *testing.T) {
	n := servertest.Start(t)
	for name, settings := range map[string]servertest.J{"native": nil, "template": {"template": "body.content_md"}} {
		channel := n.Channel(name, "text")
		hook, _ := url.Parse(n.Hook(channel, settings).URL)
		var answers atomic.Int32
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: hook.Host})
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		proxy.ModifyResponse = func(*http.Response) error {
			switch answers.Add(1) {
			case 1:
				panic(http.ErrAbortHandler)
			case 2:
				return errors.New("lost")
			}
			return nil
		}
		lossy := httptest.NewServer(proxy)
		defer lossy.Close()

		elsewhere(t, n).start("run", "--webhook", lossy.URL+hook.Path, "false").exits(1).said("Trying again")
		if got := messages(n, channel.Thread); len(got) != 1 || answers.Load() != 3 {
			t.Errorf("%s: %d requests gave %q", name, answers.Load(), got)
		}
	}
}
