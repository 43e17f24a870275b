package format

import (
	"cmp"
	"slices"
	"strings"

	"example.com/bothy/server/base/markdown"
)

// item is the list item of an alert, in pieces of Markdown that can be shortened one by one.
type item struct {
	// opening is the first line up to the summary.
	opening, summary string
	details
	links string
}

// details are the lines under the first line of an item, or under the header if all items share them.
type details struct{ description, values, labels string }

// common is what all alerts of a notification have, in plain text.
type common struct {
	description string
	labels      labels
}

// common finds what can be said once. A lone alert keeps everything in its item.
func (n *notification) common() common {
	if len(n.alerts) == 1 {
		return common{}
	}
	summary, description := n.texts(n.alerts[0])
	c := common{description, n.alerts[0].labels.without(isUnlisted)}
	summarised := summary != ""
	for _, a := range n.alerts[1:] {
		c.labels = slices.DeleteFunc(c.labels, func(l label) bool { return !a.labels.has(l) })
		if c.description == "" && summarised {
			continue
		}
		if summary, description = n.texts(a); description != c.description {
			c.description = ""
		}
		summarised = summarised || summary != ""
	}
	if !summarised { // Every first line lists its labels already.
		c.labels = nil
	}
	return c
}

// isInOpening reports whether the first line of an item always shows l.
func isInOpening(l label) bool { return l.name == "alertname" || l.name == "severity" }

// isUnlisted reports whether a line of labels leaves l out. Two underscores mark the sender's own bookkeeping.
func isUnlisted(l label) bool { return isInOpening(l) || strings.HasPrefix(l.name, "__") }

// texts gives an alert's summary, and its description if that says something else. Either can be empty.
func (n *notification) texts(a alert) (summary, description string) {
	if failure := n.queryFailure(a); failure != "" {
		// The rule's own texts describe a condition that was never measured.
		return failure + markdown.Prefixed(" for rule ", a.json.Text("labels", "rulename")),
			markdown.Prefixed("Error: ", a.annotation("Error"))
	}
	description = a.annotation("description")
	summary = cmp.Or(a.annotation("summary"), description)
	if description = strings.TrimSpace(cmp.Or(description, a.annotation("message"))); description == strings.TrimSpace(summary) {
		return summary, ""
	}
	return summary, description
}

// annotation gives the empty string for one that is blank, as templates leave them when a label is missing.
func (a alert) annotation(name string) string {
	if text := a.json.Text("annotations", name); !markdown.IsBlank(text) {
		return text
	}
	return ""
}

// queryFailure says why Grafana could not evaluate the rule of a, or nothing if it could. Grafana reports
// that under a name of its own, also through an Alertmanager, or gives a reason under the rule's name.
func (n *notification) queryFailure(a alert) string {
	kind := a.annotation("grafana_state_reason")
	if n.sender == Grafana || a.json.Get("labels", "rulename").Present() {
		if suffix, ok := strings.CutPrefix(a.json.Text("labels", "alertname"), "Datasource"); ok {
			kind = suffix
		}
	}
	switch kind {
	case "Error":
		return "The query failed"
	case "NoData":
		return "The query returned no data"
	}
	return ""
}

func (n *notification) item(a alert, shared common) *item {
	summary, description := n.texts(a)
	failed := n.queryFailure(a) != ""
	it := &item{
		opening: "\n- **" + a.status + "** " + markdown.EscapeAll(cmp.Or(a.json.Text("labels", "alertname"), n.title)) +
			markdown.Prefixed(", severity ", markdown.EscapeAll(a.json.Text("labels", "severity"))) + ": ",
		summary: markdown.EscapeAll(summary),
		links:   linkLine("Runbook", a.annotation("runbook_url")) + linkLine("Source", a.json.Text("generatorURL")),
	}
	if shared.description == "" {
		it.description = markdown.EscapeAll(description)
	}
	if summary == "" {
		it.summary = cmp.Or(a.labels.without(isInOpening).join(","), "no summary")
	} else {
		it.labels = a.labels.without(func(l label) bool {
			return isUnlisted(l) || shared.labels.has(l) || failed && l.name == "rulename"
		}).line()
	}
	if n.sender != Grafana {
		return it
	}
	if !failed {
		// Early versions of Grafana send only valueString.
		it.values = cmp.Or(readLabels(a.json.Get("values")).line(), markdown.EscapeAll(a.json.Text("valueString")))
	}
	it.links += linkLine("Dashboard", cmp.Or(a.json.Text("panelURL"), a.json.Text("dashboardURL")))
	if a.status == firing {
		it.links += linkLine("Silence", a.json.Text("silenceURL"))
	}
	return it
}

func linkLine(name, target string) string {
	if link := markdown.Autolink(target); link != "" {
		return itemBreak + name + ": " + link
	}
	return ""
}
