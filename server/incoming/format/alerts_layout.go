package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
)

// notification is what a message shows of an alert group.
type notification struct {
	sender            Name
	state, title, url string
	truncated         int
	alerts            []alert
}

type alert struct {
	*likeness
	json loose.Value
	// item is the rendered list item, or empty if the alert is only counted.
	item string
}

// look is all that an item shows of an alert, unless another alert looks the same.
type look struct {
	status, name, severity, summary, runbook, source string
}

// likeness gathers the alerts that look the same.
type likeness struct {
	look
	alerts []loose.Value
	// labels counts the alerts that have each label. It is filled when first needed.
	labels map[label]int
}

type label struct{ name, value string }

func (n *notification) read(alerts loose.Value) {
	n.alerts = make([]alert, 0, alerts.Len())
	alike := map[look]*likeness{}
	for a := range alerts.Items() {
		l := lookOf(a)
		if l.name == n.title { // a long title is then not hashed once per alert
			l.name = ""
		}
		same := alike[l]
		if same == nil {
			same = &likeness{look: l}
			alike[l] = same
		}
		same.alerts = append(same.alerts, a)
		n.alerts = append(n.alerts, alert{likeness: same, json: a})
	}
}

func lookOf(a loose.Value) look {
	labels, notes := a.Get("labels"), a.Get("annotations")
	summary := markdown.EscapeAll(cmp.Or(notes.Text("summary"), notes.Text("description")))
	if summary == "" {
		summary = labelList(slices.DeleteFunc(sortedLabels(labels), func(l label) bool {
			return l.name == "alertname" || l.name == "severity"
		}))
	}
	return look{
		status:   a.Text("status"),
		name:     labels.Text("alertname"),
		severity: labels.Text("severity"),
		summary:  cmp.Or(summary, "no summary"),
		runbook:  markdown.Autolink(notes.Text("runbook_url")),
		source:   markdown.Autolink(a.Text("generatorURL")),
	}
}

// render lays the notification out in at most limit bytes. What does not fit goes in this order:
// resolved alerts from the end, firing alerts from the end, the footer, the end of the rest.
func (n *notification) render(limit int) string {
	total := len(n.alerts) + n.truncated
	head := fmt.Sprintf("**%s** %s (%s)\n", n.state, markdown.EscapeAll(n.title), markdown.Count(total, "alert"))
	name := "Alertmanager"
	if n.sender == Grafana {
		name = "Grafana"
	}
	footer := markdown.Prefixed("\n\n"+name+": ", markdown.Autolink(n.url))

	// Only as many items are rendered as can fit, however many alerts there are.
	var shown []*alert
	size := len(head) + len(footer)
	for _, status := range []string{firing, resolved} {
		for i := 0; i < len(n.alerts) && size <= limit; i++ {
			if a := &n.alerts[i]; a.status == status {
				a.item = n.item(a)
				shown, size = append(shown, a), size+len(a.item)
			}
		}
	}
	for len(shown) > 0 && size+len(moreAlerts(total-len(shown))) > limit {
		last := shown[len(shown)-1]
		shown, size, last.item = shown[:len(shown)-1], size-len(last.item), ""
	}

	var b strings.Builder
	b.WriteString(head)
	for _, a := range n.alerts {
		b.WriteString(a.item)
	}
	b.WriteString(moreAlerts(total - len(shown)))
	if b.Len()+len(footer) <= limit {
		b.WriteString(footer)
	}
	return markdown.Shorten(b.String(), limit)
}

func (n *notification) item(a *alert) string {
	item := "\n- **" + a.status + "** " + markdown.EscapeAll(cmp.Or(a.name, n.title)) +
		markdown.Prefixed(", severity ", markdown.EscapeAll(a.severity)) + ": " + a.summary +
		markdown.Prefixed("\n  Labels: ", labelList(a.distinctLabels())) +
		markdown.Prefixed("\n  Runbook: ", a.runbook) +
		markdown.Prefixed("\n  Source: ", a.source)
	if n.sender == Grafana {
		item += markdown.Prefixed("\n  Dashboard: ", markdown.Autolink(cmp.Or(a.json.Text("panelURL"), a.json.Text("dashboardURL"))))
		if a.status == firing {
			item += markdown.Prefixed("\n  Silence: ", markdown.Autolink(a.json.Text("silenceURL")))
		}
	}
	return item
}

// distinctLabels gives the labels that tell a from the alerts that look the same.
func (a *alert) distinctLabels() []label {
	if len(a.alerts) == 1 {
		return nil
	}
	if a.labels == nil {
		a.labels = map[label]int{}
		for _, other := range a.alerts {
			for _, l := range sortedLabels(other.Get("labels")) {
				a.labels[l]++
			}
		}
	}
	return slices.DeleteFunc(sortedLabels(a.json.Get("labels")), func(l label) bool { return a.labels[l] >= len(a.alerts) })
}

func sortedLabels(object loose.Value) []label {
	var labels []label
	for name, value := range object.Members() {
		if value.Present() {
			labels = append(labels, label{name.Text(), value.Text()})
		}
	}
	slices.SortFunc(labels, func(a, b label) int { return cmp.Compare(a.name, b.name) })
	return labels
}

func labelList(labels []label) string {
	pairs := make([]string, len(labels))
	for i, l := range labels {
		pairs[i] = markdown.EscapeAll(l.name) + "=" + markdown.EscapeAll(l.value)
	}
	return strings.Join(pairs, ",")
}

func moreAlerts(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("\n- and %d more alerts", n)
}
