package chaostest

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

const rulesFile = "../../docs/alerts.yaml"

func TestAlertRulesAndDocsNameRealSeries(t *testing.T) {
	r := outgoingtest.Start(t)
	c := newCluster(t, "all", append(deliveringTo(r), "BOTHY_RATELIMIT_RL_WEBHOOK_IN_PER_MINUTE=1", "BOTHY_RATELIMIT_RL_WEBHOOK_IN_BURST=1")...)
	c.subscribe("bot", r.URL, nil)
	c.say(c.first, "a")
	c.first.client(t, "").Post(c.hook.path(), "b").Want(http.StatusTooManyRequests)
	servertest.Eventually(t, "a delivery", func() bool { return c.first.metric("bothy_webhook_lag_seconds_count") > 0 })
	page := c.first.scrape()

	// A code has no series until it occurs.
	codes := fmt.Sprint([]fault.Code{"ok", fault.Unavailable, fault.Internal, fault.ValidationFailed, fault.MalformedRequest, fault.PayloadTooLarge, fault.UnsupportedMediaType})
	rules := string(must(os.ReadFile(rulesFile)))
	for _, name := range regexp.MustCompile(`bothy_[a-z_]+`).FindAllString(rules+string(must(os.ReadFile("../../docs/monitoring.md"))), -1) {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(page) {
			t.Errorf("%s is neither a metric nor a label", name)
		}
	}
	for _, selector := range regexp.MustCompile(`(bothy_\w+)\{(.*?)\}`).FindAllStringSubmatch(rules, -1) {
		for _, matcher := range regexp.MustCompile(`(\w+)[!=~]+"(.*?)"`).FindAllStringSubmatch(selector[2], -1) {
			for value := range strings.SplitSeq(matcher[2], "|") {
				series := regexp.MustCompile(selector[1] + `\{.*` + regexp.QuoteMeta(matcher[1]+`="`+value+`"`))
				if !series.MatchString(page) && (matcher[1] != "bothy_code" || !strings.Contains(codes, value)) {
					t.Errorf("%s has no series with %s=%q", selector[1], matcher[1], value)
				}
			}
		}
	}
}
