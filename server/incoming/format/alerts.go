package format

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
)

const (
	firing   = "firing"
	resolved = "resolved"
)

// notification is one report on an alert group.
type notification struct {
	sender Name
	// state is the first word of the message.
	state, title, url string
	// truncated counts the alerts that the sender left out.
	truncated int
	// alerts is never empty.
	alerts []alert
}

// alert holds what is needed of every alert. The rest is read from json, and only for those that are shown.
type alert struct {
	json   loose.Value
	status string
	labels labels
}

// alerts reads a notification of Alertmanager, or of Grafana, which adds members to the same body.
func (p Parser) alerts(sender Name, root loose.Value) (Message, error) {
	if err := checkAlerts(sender, root); err != nil {
		return Message{}, err
	}
	list := root.Get("alerts")
	n := notification{
		sender:    sender,
		state:     strings.ToUpper(root.Text("status")),
		title:     cmp.Or(root.Text("commonLabels", "alertname"), root.Text("groupLabels", "alertname"), "Alerts"),
		truncated: root.Int("truncatedAlerts"),
		url:       root.Text("externalURL"),
		alerts:    make([]alert, 0, list.Len()),
	}
	// With max_alerts the status speaks only for the alerts that were not cut.
	if n.state == "RESOLVED" && n.truncated > 0 && !root.Get("notification_reason").Is("all alerts resolved") {
		n.state = "UPDATE"
	}
	for a := range list.Items() {
		n.alerts = append(n.alerts, alert{json: a, status: a.Text("status"), labels: readLabels(a.Get("labels"))})
	}
	return Message{
		Content: n.render(p.MaxContentBytes),
		Group: &Group{
			Key:      groupKey(sender, root),
			State:    n.stateHash(),
			Title:    plainLine(cmp.Or(strings.TrimSpace(markdown.OneLine(n.title)), "Alerts"), p.MaxTitleChars),
			Resolved: n.state == "RESOLVED",
			Since:    earliestStart(list),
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
		group = cmp.Or(readLabels(root.Get("groupLabels")).join(","), root.Text("commonLabels", "alertname"))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %q", sender, root.Text("orgId"), root.Text("receiver"), group))
	return hex.EncodeToString(sum[:])
}

// stateHash gives [Group.State]. An alert is known by its labels, which not every sender sums up in a
// fingerprint. Its start is left out, because paired Prometheus servers disagree on it.
func (n *notification) stateHash() string {
	sums := make([][sha256.Size]byte, len(n.alerts))
	buffer := make([]byte, 0, 512)
	for i, a := range n.alerts {
		buffer = append(buffer[:0], a.status...)
		for _, l := range a.labels {
			buffer = append(binary.AppendUvarint(buffer, uint64(len(l.name))), l.name...)
			buffer = append(binary.AppendUvarint(buffer, uint64(len(l.value))), l.value...)
		}
		sums[i] = sha256.Sum256(buffer)
	}
	slices.SortFunc(sums, func(a, b [sha256.Size]byte) int { return bytes.Compare(a[:], b[:]) })
	buffer = binary.AppendVarint(append(buffer[:0], n.state...), int64(n.truncated))
	for _, sum := range sums {
		buffer = append(buffer, sum[:]...)
	}
	sum := sha256.Sum256(buffer)
	return hex.EncodeToString(sum[:16])
}
