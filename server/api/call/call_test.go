package call_test

import (
	"net/http"
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"example.com/bothy/server/api/call"
)

var proxies = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}

func clientIP(peer string, forwardedFor ...string) string {
	return call.ClientIP(peer, http.Header{"X-Forwarded-For": forwardedFor}, proxies).String()
}

func TestClientIP(t *testing.T) {
	for name, c := range map[string]struct{ got, want string }{
		"no header":             {clientIP("10.0.0.1:1"), "10.0.0.1"},
		"an untrusted peer":     {clientIP("192.0.2.1:1", "192.0.2.2"), "192.0.2.1"},
		"a claim on the left":   {clientIP("10.0.0.1:1", "192.0.2.9, 192.0.2.2"), "192.0.2.2"},
		"two proxies":           {clientIP("10.0.0.1:1", "192.0.2.9", "192.0.2.2,10.0.0.2"), "192.0.2.2"},
		"only proxies":          {clientIP("10.0.0.1:1", "10.0.0.3, 10.0.0.2"), "10.0.0.3"},
		"a port":                {clientIP("10.0.0.1:1", "[2001:db8::1]:443"), "2001:db8::1"},
		"a zone":                {clientIP("10.0.0.1:1", "2001:db8::1%eth0"), "2001:db8::1"},
		"IPv4 within IPv6":      {clientIP("[::ffff:10.0.0.1]:1", "::ffff:192.0.2.2"), "192.0.2.2"},
		"a hop with no address": {clientIP("10.0.0.1:1", "192.0.2.9, unknown"), "10.0.0.1"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %s, want %s", name, c.got, c.want)
		}
	}
}

func TestAnyNumberOfProxiesIsSeenThrough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		header := rapid.String().Draw(t, "claim") + ",192.0.2.2" + rapid.StringMatching(`(, ?10\.0\.0\.[1-9](:80)?)*`).Draw(t, "proxies")
		if got := clientIP("10.0.0.1:1", header); got != "192.0.2.2" {
			t.Fatalf("got %s", got)
		}
	})
}

func FuzzClientIP(f *testing.F) {
	for _, seed := range []string{"", ",,", "10.0.0.2", "[::1]:80, unknown"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, claim string) {
		direct, proxied := clientIP("192.0.2.2:1", claim), clientIP("10.0.0.1:1", claim, "192.0.2.2")
		if direct != "192.0.2.2" || proxied != direct {
			t.Errorf("the claim made the client %s or %s", direct, proxied)
		}
		if _, err := netip.ParseAddr(clientIP("10.0.0.1:1", claim)); err != nil {
			t.Error(err)
		}
	})
}
