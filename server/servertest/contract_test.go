package servertest

import (
	"net/http"
	"strings"
	"testing"
)

func TestConformsRefusesWhatIsNotDeclared(t *testing.T) {
	const id = "01900000-0000-7000-8000-000000000000"
	const hook, posted = "/api/v1/hooks/" + id, `{"message_id":"` + id + `","thread_id":"` + id + `"}`
	const problem = `{"type":"urn:bothy:problem:not_found","title":"Not found","status":404,"code":"not_found","instance":"/","correlation_id":"` + id + `"}`
	for name, c := range map[string]struct {
		path, media, body string
		status            int
		conforms          bool
	}{
		"created":                {hook, "application/json", posted, 201, true},
		"ok":                     {hook, "text/plain", "ok", 200, true},
		"problem":                {hook, "application/problem+json", problem, 404, true},
		"unknown path":           {"/api/v1/nothing", "application/problem+json", problem, 404, true},
		"success on no path":     {"/api/v1/nothing", "application/json", posted, 201, false},
		"other text":             {hook, "text/plain", "ok\n", 200, false},
		"other status":           {hook, "application/json", posted, 202, false},
		"other media type":       {hook, "application/json", problem, 404, false},
		"code of another status": {hook, "application/problem+json", problem, 400, false},
		"body after 204":         {hook, "application/json", posted, 204, false},
		"missing member":         {hook, "application/json", `{"message_id":""}`, 201, false},
		"null":                   {hook, "application/json", `{"message_id":"","thread_id":null}`, 201, false},
		"undeclared member":      {hook, "application/json", strings.Replace(posted, "{", `{"more":1,`, 1), 201, false},
	} {
		header := http.Header{"Content-Type": {c.media}, "Correlation-Id": {id}}
		if err := Conforms(http.MethodPost, c.path, c.status, header, []byte(c.body)); (err == nil) != c.conforms {
			t.Errorf("%s: %v", name, err)
		}
	}
	if Conforms(http.MethodPost, hook, 204, http.Header{}, nil) == nil {
		t.Error("an answer without Correlation-Id conforms")
	}
}
