package console_test

import (
	"net/http"
	"testing"

	"example.com/bothy/server/servertest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

type J = servertest.J

func say(c *servertest.Client, thread, text string) string {
	c.Node.T.Helper()
	return c.Post("/threads/"+thread+"/messages", J{"content_md": text}).Want(http.StatusCreated).Text("id")
}

func alerts(status, name, summary string, instances ...string) J {
	var items []J
	for _, instance := range instances {
		items = append(items, J{
			"status": status, "labels": J{"alertname": name, "severity": "critical", "instance": instance},
			"annotations": J{"summary": summary, "runbook_url": "https://runbooks.example.com/" + name},
		})
	}
	return J{"version": "4", "status": status, "groupKey": name, "groupLabels": J{"alertname": name}, "alerts": items}
}
