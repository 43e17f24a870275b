package format

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
)

const (
	firing   = "firing"
	resolved = "resolved"
)

// alerts reads a notification of Alertmanager, or of Grafana, which adds members to the same body.
func (p Parser) alerts(sender Name, root loose.Value) (Message, error) {
	if err := checkAlerts(sender, root); err != nil {
		return Message{}, err
	}
	n := notification{
		sender:    sender,
		state:     strings.ToUpper(root.Text("status")),
		title:     cmp.Or(root.Text("commonLabels", "alertname"), root.Text("groupLabels", "alertname"), "Alerts"),
		truncated: root.Int("truncatedAlerts"),
		url:       root.Text("externalURL"),
	}
	// With max_alerts the status speaks only for the alerts that were not cut.
	if n.state == "RESOLVED" && n.truncated > 0 && !root.Get("notification_reason").Is("all alerts resolved") {
		n.state = "UPDATE"
	}
	n.read(root.Get("alerts"))
	return Message{
		Content: n.render(p.MaxContentBytes),
		Group: &Group{
			Key:      groupKey(sender, root),
			Title:    plainLine(cmp.Or(strings.TrimSpace(markdown.OneLine(n.title)), "Alerts"), p.MaxTitleChars),
			Resolved: n.state == "RESOLVED",
			Since:    earliestStart(root.Get("alerts")),
		},
	}, nil
}

func earliestStart(alerts loose.Value) (earliest time.Time) {
	for alert := range alerts.Items() {
		start, err := time.Parse(time.RFC3339, alert.Text("startsAt"))
		if err != nil {
			return time.Time{}
		}
		if earliest.IsZero() || start.Before(earliest) {
			earliest = start
		}
	}
	return earliest
}

// groupKey is a hash, as the sender's own key has no bound. It leaves out externalURL, which differs
// between the members of an Alertmanager cluster.
func groupKey(sender Name, root loose.Value) string {
	group := root.Text("groupKey")
	if group == "" {
		group = cmp.Or(labelList(sortedLabels(root.Get("groupLabels"))), root.Text("commonLabels", "alertname"))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %q", sender, root.Text("orgId"), root.Text("receiver"), group))
	return hex.EncodeToString(sum[:])
}
