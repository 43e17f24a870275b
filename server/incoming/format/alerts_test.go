package format_test

import (
	"fmt"
	"slices"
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
		): "**FIRING** G (4 alerts)\nLabels: job=db\n\n" +
			"- **firing** G: down\n  Labels: host=a\n" +
			"- **firing** G: down\n  Labels: host=b, zone=x\n" +
			"- and 2 more alerts",
		notification(``,
			`{"status":"firing","labels":{"host":"a","__id__":"1","__org":"x"},"annotations":{"summary":"down","description":"Call Sam\n"}}`,
			`{"status":"firing","labels":{"host":"b","__id__":"2","__org":"x"},"annotations":{"summary":"slow","message":"Call Sam"}}`,
		): "**FIRING** Alerts (2 alerts)\nCall Sam\n\n" +
			"- **firing** Alerts: down\n  Labels: host=a\n" +
			"- **firing** Alerts: slow\n  Labels: host=b",
		notification(``,
			`{"status":"firing","labels":{"host":"a"},"annotations":{"summary":" ","description":"down","message":"unused"}}`,
			`{"status":"firing","labels":{"host":"b"},"annotations":{"summary":"down","description":"down\n"}}`,
		): "**FIRING** Alerts (2 alerts)\n\n" +
			"- **firing** Alerts: down\n  Labels: host=a\n" +
			"- **firing** Alerts: down\n  Labels: host=b",
		notification(``, `{"status":"firing","labels":{"job":"db","host":"a"}}`, `{"status":"firing","labels":{"job":"db","host":"b"}}`): "**FIRING** Alerts (2 alerts)\n\n- **firing** Alerts: host=a,job=db\n- **firing** Alerts: host=b,job=db",
		notification(`"orgId":1,`,
			`{"status":"firing","labels":{"alertname":"DatasourceNoData","rulename":"Slow"},"annotations":{"summary":"a","description":"b"},"values":{"A":-1}}`,
			`{"status":"firing","labels":{"alertname":"Full"},"annotations":{"summary":"a","grafana_state_reason":"Error","Error":"timeout"}}`,
			`{"status":"firing","labels":{"alertname":"Hot"},"annotations":{"summary":"a"},"valueString":"90"}`,
		): "**FIRING** Alerts (3 alerts)\n\n" +
			"- **firing** DatasourceNoData: The query returned no data for rule Slow\n" +
			"- **firing** Full: The query failed\n  Error\\: timeout\n" +
			"- **firing** Hot: a\n  Values: 90",
		// Grafana can hand its alerts to an Alertmanager, where a rule of that name can also be anyone's.
		notification(``,
			`{"status":"firing","labels":{"alertname":"DatasourceError","rulename":"Slow"},"annotations":{"summary":"a"}}`,
			`{"status":"firing","labels":{"alertname":"DatasourceError"},"annotations":{"summary":"a"}}`,
		): "**FIRING** Alerts (2 alerts)\n\n" +
			"- **firing** DatasourceError: The query failed for rule Slow\n" +
			"- **firing** DatasourceError: a",
	} {
		if got := parse(t, body).Content; got != want {
			t.Errorf("got\n%s\n\nwant\n%s", got, want)
		}
	}
}

func TestAlertsSayWhere(t *testing.T) {
	for file, c := range map[string]struct{ has, lacks []string }{
		"written/kube-prometheus-crash-looping":                {has: []string{"pod=cart-7d9f6c5b84-x2kqp", "namespace=shop"}},
		"written/alertmanager-generic-summary":                 {has: []string{"pod=cart-7d9f", "restarted 9 times"}},
		"written/alertmanager-message-annotation":              {has: []string{"14 of 90"}},
		"written/alertmanager-colour-codes":                    {has: []string{"ERROR payment declined"}, lacks: []string{"[31m"}},
		"written/grafana-value":                                {has: []string{"queue=mail", "A=9120"}},
		"written/grafana-datasource-error":                     {has: []string{"Checkout latency", "connection refused"}, lacks: []string{"p99"}},
		"captured/alertmanager-0.25.0-webhook-partial-resolve": {has: []string{"host=db1", "host=db2"}},
	} {
		page := toHTML(t, parse(t, read(t, "testdata/senders/"+file+".json")).Content)
		for _, text := range slices.Concat(c.has, c.lacks) {
			if want := slices.Contains(c.has, text); strings.Contains(page, text) != want {
				t.Errorf("%s: showing %q should be %t in\n%s", file, text, want, page)
			}
		}
	}
}

// described is a firing alert on a host.
func described(host, description string) string {
	return `{"status":"firing","labels":{"host":"` + host + `"},"annotations":{"summary":"down","description":"` + description + `"}}`
}

func TestDescriptionsGiveWayToItems(t *testing.T) {
	for _, count := range []int{1, 2, 100, 1350} {
		alerts := []string{described("first", "short")}
		for i := range count {
			alerts = append(alerts, described(fmt.Sprint("db", i), strings.Repeat(fmt.Sprint("word", i, " "), 30_000/count+20)))
		}
		got := parse(t, notification("", alerts...)).Content
		if n := strings.Count(got, "\n  Labels: host="); n != len(alerts) || len(got) > parser.MaxContentBytes {
			t.Errorf("%d bytes name %d of %d hosts", len(got), n, len(alerts))
		}
		// What room there is goes to the descriptions in equal parts, and a short one stays whole.
		wantCut := count
		if count == 1350 {
			wantCut = 0
		}
		if cut := strings.Count(got, "...\n"); cut != wantCut || strings.Contains(got, "\n  short\n") != (wantCut > 0) {
			t.Errorf("%d alerts: %d descriptions are cut, want %d, in %.200q", count, cut, wantCut, got)
		}
	}
}

func TestNoLongTextHidesAnAlert(t *testing.T) {
	long := strings.Repeat("a", 2*parser.MaxContentBytes)
	for _, members := range []string{
		`"labels":{"host":"db1"},"annotations":{"description":"` + long + `"}`,
		`"labels":{"host":"db1"},"annotations":{"summary":"` + long + `","description":"b` + long + `"}`,
		`"labels":{"error":"` + long + `","host":"db1"},"annotations":{"summary":"down"}`,
	} {
		alert := `{"status":"firing",` + members + `}`
		for _, body := range []string{notification("", alert), notification("", alert, alert)} {
			if got := parse(t, body).Content; !strings.Contains(got, "host=db1") || strings.Contains(got, "more alerts") {
				t.Errorf("got %.200q for %.100s", got, members)
			}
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

func TestAlertGroupState(t *testing.T) {
	db1, db2 := described("db1", "91%"), described("db2", "92%")
	body := notification(`"orgId":1,"truncatedAlerts":1,`, db1, db2)
	with := func(old, changed string) string {
		if !strings.Contains(body, old) {
			t.Fatalf("the body lacks %s", old)
		}
		return strings.Replace(body, old, changed, 1)
	}
	state := func(body string) string { return parse(t, body).Group.State }
	for name, c := range map[string]struct {
		body string
		same bool
	}{
		"another description":  {with("91%", "95%"), true},
		"a value and a start":  {with(`"labels"`, `"values":{"A":3},"startsAt":"2027-01-02T06:00:00Z","labels"`), true},
		"another order":        {with(db1+","+db2, db2+","+db1), true},
		"another peer":         {with(`"orgId"`, `"externalURL":"https://example.com","orgId"`), true},
		"one resolved":         {with(`[{"status":"firing"`, `[{"status":"resolved"`), false},
		"one fewer":            {with(db1+",", ""), false},
		"another host":         {with("db1", "db3"), false},
		"another label border": {with(`"host":"db1"`, `"hostd":"b1"`), false},
		"more cut":             {with(`"truncatedAlerts":1`, `"truncatedAlerts":2`), false},
	} {
		if same := state(c.body) == state(body); same != c.same {
			t.Errorf("%s: the state is the same: %t", name, same)
		}
	}

	cut := strings.ReplaceAll(body, "firing", "resolved")
	if state(cut) == state(strings.Replace(cut, `"orgId"`, `"notification_reason":"all alerts resolved","orgId"`, 1)) {
		t.Error("the end of the alerts that were cut is no change")
	}
	if large := storm(5000); state(large) == state(strings.Replace(large, "db-4999", "db-5000", 1)) {
		t.Error("an alert that does not fit the message does not count")
	}
}
