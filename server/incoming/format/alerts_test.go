package format_test

import (
	"fmt"
	"strings"
	"testing"
)

func notification(members string, alerts ...string) string {
	return `{"version":"4","status":"firing",` + members + `"alerts":[` + strings.Join(alerts, ",") + `]}`
}

// storm is a notification of n alerts that differ in one label.
func storm(n int) string {
	alerts := make([]string, n)
	for i := range alerts {
		alerts[i] = fmt.Sprintf(`{"status":"firing","labels":{"alertname":"DiskFull","instance":"db-%d.example.com:9100","job":"node","severity":"warning"},`+
			`"annotations":{"description":"/var is at 91%%","runbook_url":"https://runbooks.example.com/disk","summary":"Disk is almost full"},`+
			`"startsAt":"2027-01-02T06:55:04Z","endsAt":"0001-01-01T00:00:00Z","generatorURL":"https://prometheus.example.com/graph?g0.expr=up\u0026g0.tab=1",`+
			`"fingerprint":"fbe552c2a2edaaa8"}`, i)
	}
	return notification(`"commonLabels":{"alertname":"DiskFull"},`, alerts...)
}

func TestAlertLayout(t *testing.T) {
	for body, want := range map[string]string{
		notification(`"externalURL":"javascript:alert(1)",`,
			`{"status":"firing","labels":{"alertname":"A"},"annotations":{"summary":null,"description":"told"},"generatorURL":"/graph"}`,
			`{"status":"resolved","labels":{"z":"1","alertname":"B","severity":"low","job":"*[\r\n@alex"}}`,
			`{"status":"firing","labels":{},"annotations":null,"generatorURL":"https://example.com/a b"}`,
		): "**FIRING** Alerts (3 alerts)\n\n" +
			"- **firing** A: told\n" +
			"- **resolved** B, severity low: job=\\*\\[ \\@alex,z=1\n" +
			"- **firing** Alerts: no summary",
		notification(`"groupLabels":{"alertname":"G"},"truncatedAlerts":2.0,`,
			`{"status":"firing","labels":{"job":"db","host":"a"},"annotations":{"summary":"down"}}`,
			`{"status":"firing","labels":{"job":"db","host":"b","zone":"x"},"annotations":{"summary":"down"}}`,
		): "**FIRING** G (4 alerts)\n\n" +
			"- **firing** G: down\n  Labels: host=a\n" +
			"- **firing** G: down\n  Labels: host=b,zone=x\n" +
			"- and 2 more alerts",
	} {
		if got := parse(t, body).Content; got != want {
			t.Errorf("got\n%s\n\nwant\n%s", got, want)
		}
	}
}

func TestAlertsShrinkInOrder(t *testing.T) {
	item := func(status, summary string) string {
		return `{"status":"` + status + `","labels":{},"annotations":{"summary":"` + summary + `"}}`
	}
	body := notification(`"commonLabels":{"alertname":"Größe"},"externalURL":"https://example.com",`,
		item("resolved", "one"), item("firing", "two"), item("resolved", "three"), item("firing", "four"))
	const (
		head, foot  = "**FIRING** Größe (4 alerts)\n", "\n\nAlertmanager: <https://example.com>"
		one, two    = "\n- **resolved** Größe: one", "\n- **firing** Größe: two"
		three, four = "\n- **resolved** Größe: three", "\n- **firing** Größe: four"
	)
	p := parser
	for _, want := range []string{
		head + one + two + three + four + foot,
		head + one + two + four + "\n- and 1 more alerts" + foot,
		head + two + four + "\n- and 2 more alerts" + foot,
		head + two + "\n- and 3 more alerts" + foot,
		head + "\n- and 4 more alerts" + foot,
		head + "\n- and 4 more alerts",
		head + "\n- and 4 more al...",
	} {
		// Each step is what one byte less than the last gives, and it still fits its own size.
		for _, p.MaxContentBytes = range []int{p.MaxContentBytes, len(want)} {
			if m, err := p.Parse(request(body), nil); err != nil || m.Content != want {
				t.Fatalf("within %d bytes: got %q and %v, want %q", p.MaxContentBytes, m.Content, err, want)
			}
		}
		p.MaxContentBytes--
	}
	p.MaxContentBytes = len("**FIRING** Grö...") - 1
	if m, _ := p.Parse(request(body), nil); m.Content != "**FIRING** Gr..." {
		t.Errorf("a cut within a character gave %q", m.Content)
	}
}

func TestStormKeepsItsTrueCount(t *testing.T) {
	got := parse(t, storm(5000)).Content
	rest := fmt.Sprintf("\n- and %d more alerts", 5000-strings.Count(got, "- **firing**"))
	if !strings.HasPrefix(got, "**FIRING** DiskFull (5000 alerts)") || !strings.HasSuffix(got, rest) || len(got) > parser.MaxContentBytes {
		t.Errorf("got %d bytes: %.40q, ending in %q", len(got), got, got[len(got)-40:])
	}
}

func TestAlertGroup(t *testing.T) {
	const captured = "testdata/senders/captured/alertmanager-0.34.0-webhook-"
	body, cut := read(t, captured+"firing.json"), read(t, captured+"max-alerts-says-resolved-while-firing.json")
	first := parse(t, body).Group
	for _, c := range []struct {
		name, body     string
		same, resolved bool
	}{
		{"partly resolved", read(t, captured+"mixed.json"), true, false},
		{"resolved", read(t, captured+"resolved.json"), true, true},
		{"from another member of the cluster", strings.ReplaceAll(body, "//alertmanager.", "//alertmanager-2."), true, false},
		{"of another group", strings.ReplaceAll(body, `"groupKey":"`, `"groupKey":"x`), false, false},
		{"to another receiver, with cut alerts that may fire", cut, false, false},
		{"with cut alerts that are resolved", strings.ReplaceAll(cut, "some alerts resolved", "all alerts resolved"), false, true},
	} {
		m := parse(t, c.body)
		if g := m.Group; (g.Key == first.Key) != c.same || g.Resolved != c.resolved || g.Title != "DiskFull" ||
			strings.HasPrefix(m.Content, "**RESOLVED**") != c.resolved {
			t.Errorf("%s: got %+v", c.name, g)
		}
	}
}
