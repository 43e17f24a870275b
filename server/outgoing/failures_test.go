package outgoing_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// raw answers with text and then, unless it is empty, with more again and again until Bothy hangs up.
func raw(text, more string, gap time.Duration) outgoingtest.Handler {
	return func(w http.ResponseWriter, _ *http.Request, _ outgoingtest.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		for _, err = conn.Write([]byte(text)); err == nil && more != ""; _, err = conn.Write([]byte(more)) {
			time.Sleep(gap)
		}
	}
}

func TestReceiversThatMisbehave(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noRetries, func(c *config.Config) { c.Webhook.DeliveryTimeout = 3 * time.Second })
	block := strings.Repeat("x", 4096)
	cases := map[string]struct {
		handler                         outgoingtest.Handler
		status, failure, code, failures string
	}{
		"hangs":           {outgoingtest.Hang, "pending", "timeout", "", "1"},
		"drips-headers":   {raw("HTTP/1.1 200 OK\r\nX-Slow: ", "x", 50*time.Millisecond), "pending", "timeout", "", "1"},
		"endless-headers": {raw("HTTP/1.1 200 OK\r\n", "X-More: "+block+"\r\n", 0), "pending", "connection_failed", "", "1"},
		"endless-1xx":     {raw("", "HTTP/1.1 103 Early Hints\r\nLink: "+block+"\r\n\r\n", 0), "pending", "connection_failed", "", "1"},
		"drips-body":      {raw("HTTP/1.1 200 OK\r\n\r\n", "x", 50*time.Millisecond), "succeeded", "", "200", "0"},
		"endless-body":    {raw("HTTP/1.1 202 Accepted\r\n\r\n", block, 0), "succeeded", "", "202", "0"},
		"endless-error":   {raw("HTTP/1.1 500 Oops\r\n\r\n", block, 0), "pending", "http_status", "500", "1"},
		"switches":        {raw("HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", "x", 50*time.Millisecond), "pending", "http_status", "101", "1"},
		"hangs-up":        {raw("", "", 0), "pending", "connection_failed", "", "1"},
		"speaks-smtp":     {raw("220 mail.example.com\r\n", "", 0), "pending", "connection_failed", "", "1"},
		"redirects":       {outgoingtest.Status(http.StatusTemporaryRedirect, "Location", "/followed"), "pending", "http_status", "307", "1"},
		"throttles":       {outgoingtest.Status(http.StatusTooManyRequests, "Retry-After", "36000"), "pending", "throttled", "429", "0"},
	}
	w.receiver.Answer(func(rw http.ResponseWriter, r *http.Request, got outgoingtest.Request) {
		if c, known := cases[got.Path[1:]]; known {
			c.handler(rw, r, got)
		}
	})
	subs := map[string]subscription{}
	for name := range cases {
		subs[name] = w.subscribe(J{"url": w.receiver.URL + "/" + name})
	}
	w.post("a")
	for name, c := range cases {
		got := subs[name].deliveries("items.0.attempt", "1").Get(`items.0.[status,last_error,response_code]`).Array()
		want := strings.Fields(c.status + " " + c.failure + " " + c.code)
		if fmt.Sprint(got) != fmt.Sprint(want) || w.Owner().Get(subs[name].path).Text("consecutive_failures") != c.failures {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	if next := subs["throttles"].deliveries().Get("items.0.next_attempt_at").Time(); time.Until(next) < 9*time.Hour {
		t.Errorf("the throttled one is next tried at %s", next)
	}
	if got := len(w.receiver.Requests()); got != len(cases) {
		t.Errorf("%d requests for %d subscriptions", got, len(cases))
	}
}

// A delivery fails if it is written just as the receiver closes an idle connection.
func TestBothyIsTheFirstToCloseAnIdleConnection(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noRetries)
	s := w.subscribe(nil)
	ended := make(chan error, 1)
	w.receiver.Answer(func(rw http.ResponseWriter, _ *http.Request, _ outgoingtest.Request) {
		conn, _, err := http.NewResponseController(rw).Hijack()
		if err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n")
			_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second)) // As long as a proxy might keep it.
			_, err = io.Copy(io.Discard, conn)
		}
		ended <- err
	})
	w.post("a")
	if err := <-ended; err != nil {
		t.Fatalf("the receiver had to close the connection: %v", err)
	}
	w.receiver.Answer(accept)
	w.post("b")
	s.deliveries(`items.#(status=="succeeded")#|#`, "2").Has("items.#.attempt", "[1,1]")
}

func TestHungReceiversHoldUpNobodyElse(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *config.Config) { c.Webhook.DeliveryTimeout = time.Hour })
	w.receiver.Answer(func(rw http.ResponseWriter, r *http.Request, got outgoingtest.Request) {
		if got.Path == "/hung" {
			outgoingtest.Hang(rw, r, got)
		}
	})
	const hung = 30 // More than the pool has connections.
	for range hung {
		w.subscribe(J{"url": w.receiver.URL + "/hung"})
	}
	healthy := w.subscribe(nil)
	w.post(numbered(20)...)
	healthy.deliveries(`items.#(status=="succeeded")#|#`, "20")
	if got := len(w.receiver.Wait(hung + 20)); got != hung+20 {
		t.Errorf("%d requests, so a lane had two in flight", got)
	}
}

func TestAddressesThatCannotBeReached(t *testing.T) {
	t.Parallel()
	for failure, c := range map[string]struct {
		option servertest.Option
		hint   string
	}{
		"host_not_allowed": {func(c *config.Config) { c.Webhook.AllowedHosts = nil }, "webhook.allowed_hosts"},
		"address_blocked":  {func(c *config.Config) { c.Egress.AllowedCIDRs = nil }, `add "127.0.0.1/32" to egress.allowed_cidrs`},
		"tls_failed":       {func(c *config.Config) { c.Egress.CAFile = "" }, "egress.ca_file"},
	} {
		t.Run(failure, func(t *testing.T) {
			w := newWorld(t, noRetries, role(config.RoleAPI))
			s := w.subscribe(nil)
			w.Node = w.Join(role(config.RoleAll), c.option)
			w.post("a")
			s.deliveries("items.0.last_error", failure).Has("items.0.status", "pending")
			s.becomes("consecutive_failures", "1")
			test := w.Owner().Post(s.path+"/test", J{}).Want(http.StatusOK).Has("error", failure, "response_code", "")
			if !strings.Contains(test.Text("hint"), c.hint) || len(w.receiver.Requests()) > 0 {
				t.Errorf("%s, and %d requests", test.Body, len(w.receiver.Requests()))
			}
		})
	}
}

func TestGoneDisablesAndCatchUpMendsIt(t *testing.T) {
	t.Parallel()
	for _, catchUp := range []bool{false, true} {
		w := newWorld(t)
		s := w.subscribe(nil)
		release := w.hold()
		w.post("a", "b")
		w.arrives("a")
		release(http.StatusGone)
		s.becomes("state", "disabled", "state_cause", "gone")
		w.audited(1, "webhook_out.transition", J{"from": "active", "to": "disabled", "cause": "gone"})
		if got := w.notices(w.Alerts()); len(got) != 1 || !strings.Contains(got[0], "**DISABLED**") || !strings.Contains(got[0], "127.0.0.1") || strings.Contains(got[0], "EXAMPLE") {
			t.Errorf("notices: %q", got)
		}

		w.post("missed")
		w.until(s.path+"/deliveries?status=failed", "items.#", "1", "items.0.last_error", "gone", "items.0.response_code", "410")
		s.patch(J{"state": "active", "catch_up": catchUp}).Want(http.StatusOK).Has("subscription.consecutive_failures", "0")
		w.post("c")
		if !catchUp {
			w.arrives("a", "b", "c")
		} else if got := w.arrives("a", "b", "missed", "c"); got[2].Header.Get("Webhook-Replay") != "" {
			t.Error("a first arrival is marked as a replay")
		}
	}
}

func TestFailuresInARowWarnAndThenDisable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quickRetries, func(c *config.Config) { c.Webhook.MaxConsecutiveFailures = 8 })
	pager := w.Channel("pager", "text")
	s := w.subscribe(J{"notify_channel_id": pager.ID})
	w.receiver.Answer(outgoingtest.Status(http.StatusUnauthorized))
	w.post("a")
	s.becomes("state", "disabled").Has("state_cause", "max_consecutive_failures", "consecutive_failures", "8")
	s.deliveries().Has("items.0.status", "pending", "items.0.attempt", "8")
	got := w.notices(pager)
	if len(got) != 2 || !strings.Contains(got[0], "**FAILING**") || !strings.Contains(got[0], "status 401") || !strings.Contains(got[1], "**DISABLED**") || w.notices(w.Alerts()) != nil {
		t.Errorf("notices: %q", got)
	}
	w.receiver.Answer(accept)
	s.enter("active")
	s.deliveries("items.0.status", "succeeded").Has("items.0.attempt", "9")
}

func TestMaxAgeIsCheckedOnlyAfterAFailure(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(nil)
	s.enter("paused")
	w.post("a", "b", "c")
	s.becomes("pending_count", "3")
	w.Clock.Advance(w.Config.Webhook.RetryMaxAge)
	w.receiver.Answer(func(rw http.ResponseWriter, _ *http.Request, got outgoingtest.Request) {
		if got.Text() == "b" {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	s.enter("active")
	s.becomes("state", "disabled").Has("state_cause", "retry_max_age")
	s.deliveries().Has("items.#.status", `["pending","dead","succeeded"]`, "items.1.last_error", "throttled")
	w.arrives("a", "b")

	w.post("missed")
	w.receiver.Answer(accept)
	s.patch(J{"state": "active", "catch_up": true}).Want(http.StatusOK)
	w.arrives("a", "b", "b", "c", "missed")
}

// outlive has a subscription disabled by the age of the delivery of text.
func (w *world) outlive(text string) subscription {
	s := w.subscribe(nil)
	s.enter("paused")
	w.post(text)
	s.becomes("pending_count", "1")
	w.Clock.Advance(w.Config.Webhook.RetryMaxAge)
	w.receiver.Answer(outgoingtest.Status(http.StatusInternalServerError))
	s.enter("active")
	s.becomes("state", "disabled").Has("state_cause", "retry_max_age")
	w.receiver.Answer(accept)
	return s
}

func TestRetentionSparesOnlyTheOutlivedDeliveryForACatchUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *config.Config) { c.Retention.WebhookDeliveries = time.Hour })
	s := w.outlive("a")
	w.sql(`INSERT INTO webhook_history SELECT seq + i, created_at, created_at, event_id, lane, 1, 1, 1, 200, 'succeeded', true, ''
		FROM webhook_history, unnest(ARRAY[-1, 1000]) i`)
	w.Clock.Advance(2 * time.Hour)
	old := w.Node
	w.Node = w.Join()
	w.sql("TRUNCATE river_job")
	stop(t, old)
	servertest.Eventually(t, "retention", func() bool {
		return w.count("river_job WHERE state = 'completed' AND args->>'name' = 'delivery retention'") > 0
	})
	s.deliveries().Has("items.#.status", `["dead"]`)
	s.patch(J{"state": "active", "catch_up": true}).Want(http.StatusOK)
	w.arrives("a", "a")
}

func TestCatchUpNamesAnOutlivedEventThatHasExpired(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.outlive("a")
	w.sql(`WITH gone AS (DELETE FROM events WHERE seq <= (SELECT max(seq) FROM webhook_history) RETURNING seq)
		UPDATE log_head SET (expired_seq, floor_seq) = (SELECT max(seq), max(seq) FROM gone)`)
	w.post("missed")
	s.patch(J{"state": "active", "catch_up": true}).Want(http.StatusOK)
	w.arrives("a", "missed")
	if named := w.count("audit_events WHERE details::text LIKE '%lost_from_seq%'"); named != 1 {
		t.Errorf("%d audit entries name the loss", named)
	}
}

func TestSignalsSayWhatHappenedAndNoSecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quickRetries)
	s := w.subscribe(J{"headers": J{"X-Key": "EXAMPLE-header"}})
	statuses := make(chan int, 4)
	for _, status := range []int{500, 429, 200, 410} {
		statuses <- status
	}
	w.receiver.Answer(func(rw http.ResponseWriter, _ *http.Request, _ outgoingtest.Request) {
		rw.WriteHeader(<-statuses)
		fmt.Fprint(rw, "EXAMPLE-answer")
	})
	w.post("EXAMPLE-text", "EXAMPLE-text")
	s.becomes("state", "disabled")
	w.until(s.path+"/stats", `hours.#(failed!="0").failed`, "3", `hours.#(succeeded!="0").succeeded`, "1")

	response, err := http.Get("http://" + w.Addrs.InternalHTTP + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	metrics, _ := io.ReadAll(response.Body)
	stop(t, w.Node)
	var spans string
	for _, span := range w.Spans.GetSpans() {
		if span.Name == "webhook.deliver" && span.SpanKind == trace.SpanKindClient {
			for _, a := range span.Attributes {
				spans += fmt.Sprint(a.Key, "=", a.Value.String(), " ")
			}
		}
	}
	host, _, _ := net.SplitHostPort(w.receiver.Host)
	all := spans + string(metrics) + w.Log()
	for _, want := range []string{
		"server.address=" + host + " bothy.outcome=failed http.response.status_code=500", "outcome=throttled", "outcome=succeeded", "outcome=gone",
		`"level":"INFO","msg":"webhook delivery failed","bothy.webhook_subscription.id":"` + s.id + `","bothy.event.seq":`,
		`"bothy.event.type":"message.created","bothy.reason":"http_status","server.address":"` + host,
		`"level":"WARN","msg":"webhook subscription state changed"`, `"bothy.reason":"gone"`,
		`bothy_webhook_attempts_total{bothy_outcome="throttled"} 1`, `bothy_webhook_attempts_total{bothy_outcome="blocked"} 0`, "bothy_webhook_lag_seconds_count 1",
		`bothy_webhook_subscriptions{bothy_webhook_subscription_state="disabled"} 1`, `bothy_webhook_backlog{bothy_webhook_subscription_state="active"} 0`,
		`bothy_webhook_backlog_age_seconds{bothy_webhook_subscription_state="active"} 0`,
	} {
		if !strings.Contains(all, want) {
			t.Errorf("no %s in\n%s%s", want, spans, w.Log())
		}
	}
	if strings.Contains(all, "EXAMPLE-") || strings.Contains(all, s.secret) || strings.Contains(string(metrics), s.id) ||
		w.count("audit_events WHERE details::text LIKE '%EXAMPLE-%' OR details::text LIKE '%whsec_%'") > 0 {
		t.Errorf("something has leaked:\n%s", all)
	}
}

func TestAPauseAfterBeingDisabledLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(nil)
	release := w.hold()
	w.post("a")
	w.arrives("a")
	release(http.StatusGone)
	s.becomes("state", "disabled")
	w.post("missed")
	s.patch(J{"state": "paused"}).Want(http.StatusOK)
	s.patch(J{"state": "active"}).Want(http.StatusOK)
	w.arrives("a", "missed")
}

func TestAnEmptyListInAnUpdateClearsOrIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(J{"channel_ids": []string{w.Alerts().ID}, "headers": J{"X-Team": "ops"}})
	s.patch(J{"event_types": []string{}}).Want(http.StatusBadRequest).Has("errors.0.pointer", "/event_types", "errors.0.code", "too_few_items")
	s.patch(J{"channel_ids": []string{}, "headers": J{}}).Want(http.StatusOK).Has("subscription.channel_ids.#", "0", "subscription.header_names.#", "0")
}
