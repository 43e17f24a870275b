package servertest

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

// Client.Do holds each of these answers to the document.
func TestEveryOperationIsServedAsDeclared(t *testing.T) {
	n := Start(t)
	alerts, owner := n.Alerts(), n.Owner()
	hook := n.Hook(alerts, J{"expect_every": "60s"})
	known := strings.NewReplacer(
		"{space_id}", alerts.Space, "{channel_id}", alerts.ID, "{thread_id}", alerts.Thread, "{user_id}", owner.ID, "{principal_id}", owner.ID,
		"{webhook_id}", hook.ID, "{message_id}", n.Anonymous().Post(hook.URL, "Hello").Want(http.StatusCreated).Text("message_id"),
	)
	parameter := regexp.MustCompile(`\{\w+\}`)
	const unknown = "01900000-0000-7000-8000-000000000000"

	paths := theContract().root.at("paths")
	for pattern := range paths.members {
		path := strings.TrimPrefix(pattern, "/api/v1")
		for method := range paths.at(pattern).members {
			if a := n.Anonymous().Do(strings.ToUpper(method), parameter.ReplaceAllString(path, unknown), nil); a.Status == http.StatusMethodNotAllowed {
				t.Errorf("%s %s is not served", method, pattern)
			}
			if path := known.Replace(path); method == "get" && !strings.Contains(path, "{") && path != "/events/stream" {
				owner.Get(path).Want(http.StatusOK)
			}
		}
	}
}
