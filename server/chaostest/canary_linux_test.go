//go:build extended

package chaostest

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// collector is an OTLP/HTTP endpoint that keeps the spans as text.
type collector struct {
	*httptest.Server
	mu    sync.Mutex
	spans strings.Builder
}

func newCollector(t *testing.T) *collector {
	c := &collector{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collectorpb.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &export) != nil {
			t.Errorf("%s is no export of traces", r.URL)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.spans.WriteString(prototext.Format(&export))
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *collector) text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans.String()
}

const (
	messageText   = "EXAMPLEmessagetext"
	receiverPath  = "EXAMPLEreceiverpath"
	receiverReply = "EXAMPLEreceiverreply"
	fixedHeader   = "EXAMPLEfixedheader"
)

// canaries is the secrets that have gone through an instance, and all that came out of it.
type canaries struct {
	*cluster
	secrets map[string]string
	outputs map[string]string
	// lists is what to read back at the end.
	lists []string
}

// mayHold names the outputs whose job it is to hold something. Nothing else is allowed anywhere.
var mayHold = map[string][]string{
	"message text":  {"database dump", "events"},
	"receiver path": {"database dump"},
}

func TestNoSecretReachesAnyOutput(t *testing.T) {
	r, traces, socket := outgoingtest.Start(t), newCollector(t), filepath.Join(t.TempDir(), "s")
	stopRedis := startRedis(t, socket)
	c := &canaries{outputs: map[string]string{}, cluster: newCluster(t, "all", append(deliveringTo(r), redisAt(socket),
		"BOTHY_LOG_LEVEL=debug", "BOTHY_TELEMETRY_OTLP_ENDPOINT="+traces.URL, "BOTHY_RATELIMIT_RL_PUBLIC_AUTH_BURST=10000",
		"BOTHY_RATELIMIT_RL_ADMIN_BURST=10000", "BOTHY_WEBHOOK_MAX_CONSECUTIVE_FAILURES=4")...)}
	c.secrets = map[string]string{
		"owner's password": c.password, "session": c.owner.Token, "webhook token": c.hook.token, "message text": messageText,
		"pepper": c.file("token-pepper"), "master key": c.file("webhook-master-key"),
		"database password": databasePassword, "Redis password": redisPassword,
	}
	c.lists = []string{"/audit/events", "/incoming-webhooks/" + c.hook.id + "/requests"}

	c.useCredentials()
	c.deliver(r)
	c.misplaceCredentials()
	c.sendBadPosts()
	c.outputs["Redis keys"] = fmt.Sprint(must(redis.NewClient(&redis.Options{Network: "unix", Addr: socket, Password: redisPassword}).Keys(t.Context(), "*").Result()))
	stopRedis()
	c.failInTheDatabase()
	c.failToStart()

	for _, path := range c.lists {
		for query := "?limit=200"; query != "?limit=200&cursor="; {
			page := c.owner.Get(path + query).Want(http.StatusOK)
			c.outputs[path] += page.Body
			query = "?limit=200&cursor=" + page.Text("next_cursor")
		}
	}
	c.outputs["events"] = c.owner.Get("/events?limit=200").Want(http.StatusOK).Body
	servertest.Eventually(t, "a scrape that reaches the database", func() bool {
		c.outputs["metrics"] = c.first.scrape()
		return strings.Contains(c.outputs["metrics"], "bothy_webhook_backlog{")
	})
	c.first.stop()
	c.outputs["log"], c.outputs["PostgreSQL's log"], c.outputs["spans"] = c.first.log(), c.db.log(), traces.text()
	c.outputs["database dump"] = string(must(exec.Command(filepath.Join(c.db.BinDir(), "pg_dump"), c.db.URL()).Output()))
	c.search()
	c.checkSignals()
}

func (c *canaries) search() {
	for name, value := range c.secrets {
		if strings.HasPrefix(value, "bothy_") {
			value = strings.Split(value, "_")[2]
		}
		value = strings.TrimPrefix(value, "whsec_")
		forms := []string{regexp.QuoteMeta(value), hex.EncodeToString([]byte(value)), regexp.QuoteMeta(base64.RawStdEncoding.EncodeToString([]byte(value)))}
		if raw, err := base64.StdEncoding.DecodeString(value); err == nil {
			forms = append(forms, hex.EncodeToString(raw))
		}
		if len(value) == 6 { // Six digits also occur in times and ids.
			forms = []string{`[ "'=]` + value + `\b`}
		}
		pattern := regexp.MustCompile("(?i)" + strings.Join(forms, "|"))
		for where, output := range c.outputs {
			at, allowed := pattern.FindStringIndex(output), slices.Contains(mayHold[name], where)
			if at != nil && !allowed {
				c.t.Errorf("the %s is in %s: %s", name, where, output[max(at[0]-200, 0):min(at[1]+60, len(output))])
			}
			if at == nil && allowed || output == "" {
				c.t.Errorf("the search for the %s cannot be trusted: %s lacks what it should hold", name, where)
			}
		}
	}
}

// checkSignals wants the spans and the metrics to say what happened, by routes and never by paths.
func (c *canaries) checkSignals() {
	for where, wanted := range map[string][]string{
		"spans": {"/api/v1/hooks/{webhook_id}/{token}", "/bothy.v1.SessionService/CreateSession", "webhook.deliver"},
		"metrics": {
			`bothy_message_created_total{bothy_message_origin="app"}`, `bothy_action="webhook_in.post",bothy_code="ok"`,
			`bothy_action="webhook_in.post",bothy_code="not_found"`, `bothy_action="webhook_in.post",bothy_code="validation_failed"`,
			`bothy_action="webhook_in.post",bothy_code="unavailable"`, "bothy_webhook_lag_seconds_count",
			`bothy_webhook_backlog{`, `bothy_webhook_subscriptions{bothy_webhook_subscription_state="disabled"} 1`,
		},
	} {
		for _, text := range wanted {
			if !strings.Contains(c.outputs[where], text) {
				c.t.Errorf("the %s lack %s", where, text)
			}
		}
	}
	const id = `[0-9a-f]{8}-[0-9a-f]{4}-`
	for where, pattern := range map[string]string{"spans": "/" + id, "log": "/" + id, "metrics": id} {
		if line := regexp.MustCompile(".*" + pattern + ".*").FindString(c.outputs[where]); line != "" {
			c.t.Errorf("%s: an id in place of a pattern: %s", where, line)
		}
	}
}
