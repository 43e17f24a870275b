package gateway

import (
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	exampleSecret = "EXAMPLE000000000000000000000000000000000000"
	exampleToken  = "bothy_whi_" + exampleSecret + "_2WwD3e"
)

func TestRedact(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/hooks/id/" + exampleToken:    "/api/v1/hooks/id/{token}",
		"/hooks/id/" + exampleSecret + "/a/b": "/hooks/id/{token}",
		"/HOOKS//id/" + exampleSecret:         "/HOOKS//id/{token}",
		"/api/v1/hooks/" + exampleToken:       "/api/v1/hooks/{token}",
		"/hook/id/" + exampleToken + "/slack": "/hook/id/{token}/slack",
		"/api/v1/hooks/id":                    "/api/v1/hooks/id",
		"/api/v1/webhooks/id/deliveries":      "/api/v1/webhooks/id/deliveries",
	} {
		if got := redact(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func escaped(path string) string { return (&url.URL{Path: path}).EscapedPath() }

func TestNothingAfterAWebhooksIDIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := escaped(rapid.SampledFrom([]string{"", "/api/v1", "/api/v2"}).Draw(t, "root") + "/hooks/id/" + rapid.StringN(1, -1, -1).Draw(t, "rest"))
		if got := redact(path); !strings.HasSuffix(got, "/hooks/id/{token}") {
			t.Fatalf("got %s", got)
		}
	})
}

func FuzzRedact(f *testing.F) {
	f.Add("/api/v1/hooks/id/", "")
	f.Add("/hooks/", "/more\n")
	f.Add("/bothy_", "%2F")
	f.Fuzz(func(t *testing.T, before, after string) {
		if got := redact(escaped(before + exampleToken + after)); strings.Contains(got, exampleToken) {
			t.Errorf("got %s", got)
		}
	})
}
