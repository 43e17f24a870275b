package format

import (
	"strconv"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/incoming/format/loose"
)

// alertmanagerMembers tell a faulty notification from a faulty native post.
var alertmanagerMembers = []string{
	"version", "groupKey", "truncatedAlerts", "status", "receiver",
	"groupLabels", "commonLabels", "commonAnnotations", "externalURL", "alerts",
}

// mixedIn reports the first native member of what is otherwise a notification.
func mixedIn(root loose.Value) defects {
	var found defects
	if name := firstMember(root, nativeMembers[:]); name != "" {
		found.add("/"+name, Mixed, "This member of a native post stands beside members of an Alertmanager notification. Send one or the other.")
	}
	return found
}

func checkAlerts(sender Name, root loose.Value) error {
	var found defects
	if sender == Alertmanager {
		if found = mixedIn(root); found != nil {
			return found.err()
		}
		if version := root.Get("version"); version.Present() && !version.Is("4") {
			found.add("/version", fault.Invalid, `Send version "4" of the notification.`)
		}
	}
	found.checkStatus("", root)
	if cut := root.Get("truncatedAlerts"); cut.Int() < 0 || cut.Present() && cut.Kind() != loose.Number {
		found.add("/truncatedAlerts", fault.Invalid, "Send a whole number that is not negative.")
	}
	found.checkStringMaps("", root, "groupLabels", "commonLabels", "commonAnnotations")

	alerts := root.Get("alerts")
	switch {
	case !alerts.Present():
		found.add("/alerts", fault.Required, "Send the list of alerts.")
	case alerts.Kind() != loose.Array:
		found.add("/alerts", fault.InvalidType, "Send an array.")
		return found.err()
	case alerts.Len() == 0:
		found.add("/alerts", fault.TooFewItems, "Send at least one alert.")
	}
	i := 0
	for alert := range alerts.Items() {
		if len(found) == maxDefects {
			break
		}
		at := "/alerts/" + strconv.Itoa(i)
		found.checkStatus(at, alert)
		if !alert.Get("labels").Present() {
			found.add(at+"/labels", fault.Required, "Send the labels of the alert.")
		}
		found.checkStringMaps(at, alert, "labels", "annotations")
		i++
	}
	return found.err()
}

func (d *defects) checkStatus(at string, parent loose.Value) {
	const detail = `Send "firing" or "resolved".`
	if status := parent.Get("status"); !status.Present() {
		d.add(at+"/status", fault.Required, detail)
	} else if !status.Is(firing) && !status.Is(resolved) {
		d.add(at+"/status", fault.Invalid, detail)
	}
}

func (d *defects) checkStringMaps(at string, parent loose.Value, names ...string) {
	for _, name := range names {
		object := parent.Get(name)
		if object.Present() && object.Kind() != loose.Object {
			d.add(at+"/"+name, fault.InvalidType, "Send an object whose values are strings.")
		}
		for key, value := range object.Members() {
			if value.Present() && value.Kind() != loose.String && len(*d) < maxDefects {
				d.add(pointerTo(at+"/"+name, key.Text()), fault.InvalidType, "Send a string.")
			}
		}
	}
}
