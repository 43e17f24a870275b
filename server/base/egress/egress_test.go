package egress_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/bothy/server/base/egress"
)

var errFake = errors.New("the fake dialer opens nothing")

// fakeNet resolves every name to the same addresses, and only notes what is dialled.
type fakeNet struct {
	addrs   []string
	lookups int
	dialled []string
}

func (n *fakeNet) guard(allowed ...string) egress.Guard {
	g := egress.Guard{
		Resolve: func(context.Context, string, string) (addrs []netip.Addr, _ error) {
			n.lookups++
			for _, addr := range n.addrs {
				addrs = append(addrs, netip.MustParseAddr(addr))
			}
			return addrs, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			n.dialled = append(n.dialled, address)
			return nil, errFake
		},
	}
	for _, prefix := range allowed {
		g.Allowed = append(g.Allowed, netip.MustParsePrefix(prefix))
	}
	return g
}

func TestEveryFormOfAddress(t *testing.T) {
	for _, c := range []struct {
		addrs           string
		byDefault, open bool
	}{
		{"8.8.8.8 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808", true, true},
		{"10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 127.0.0.1 127.255.0.9 100.64.0.1 ::1 fc00::1 fd12::1%eth0 ::ffff:127.0.0.1 ::ffff:a00:1", false, true},
		{"0.0.0.0 0.1.2.3 :: 169.254.169.254 fe80::1 fe80::1%eth0 fec0::1 224.0.0.1 ff02::1 240.0.0.1 255.255.255.255", false, false},
		{"192.0.0.170 192.0.2.1 192.88.99.1 198.18.0.1 198.51.100.1 203.0.113.1 2001:db8::1 3fff::1 100::1 2001:2::1", false, false},
		{"::ffff:169.254.169.254 ::ffff:0.0.0.0 ::127.0.0.1 ::ffff:0:7f00:1", false, false},
		{"64:ff9b::7f00:1 64:ff9b::a00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::a00:1", false, false},  // NAT64
		{"2002:7f00:1:: 2002:a9fe:a9fe:: 2001:0:4136:e378:8000:63bf:80ff:fffe", false, false}, // 6to4, Teredo
	} {
		for addr := range strings.FieldsSeq(c.addrs) {
			for want, allowed := range map[*bool][]string{&c.byDefault: nil, &c.open: {"0.0.0.0/0", "::/0"}} {
				n := fakeNet{addrs: []string{addr}}
				_, err := n.guard(allowed...).Connect(t.Context(), "hooks.example.com", 443)
				refusal, blocked := errors.AsType[*egress.BlockedError](err)
				if blocked == *want || (len(n.dialled) == 1) != *want || blocked && refusal.Private != c.open {
					t.Errorf("%s with %v: dialled %v: %v", addr, allowed, n.dialled, err)
				}
			}
		}
	}
}

func TestWrappingAnAddressOpensNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte{10, 100, 127, 169, 172, 192})).Draw(t, "first")
		v4 := append([]byte{first}, rapid.SliceOfN(rapid.Byte(), 3, 3).Draw(t, "rest")...)
		closed := egress.Guard{}.Check(netip.AddrFrom4([4]byte(v4))) != nil
		for prefix, at := range map[string]int{"::ffff:0:0": 12, "::": 12, "64:ff9b::": 12, "2002::": 2, "2001::": 4} {
			wrapped := netip.MustParseAddr(prefix).As16()
			copy(wrapped[at:], v4)
			if addr := netip.AddrFrom16(wrapped); closed && (egress.Guard{}).Check(addr) == nil {
				t.Fatalf("%s is open", addr)
			}
		}
	})
}

func TestTheClientDialsOnlyWhatItChecked(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://proxy.example.com:3128")
	n := fakeNet{addrs: []string{"169.254.169.254", "8.8.8.8", "10.0.0.1", "10.1.0.1"}}
	client := egress.NewClient(n.guard("10.1.0.0/16"), nil, time.Minute)
	_, err := client.Post(t.Context(), &url.URL{Scheme: "https", Host: "hooks.example.com:8443"}, http.Header{}, []byte("{}"))
	if !errors.Is(err, errFake) || n.lookups != 1 || !slices.Equal(n.dialled, []string{"8.8.8.8:8443", "10.1.0.1:8443"}) {
		t.Errorf("%d look-ups, dialled %v: %v", n.lookups, n.dialled, err)
	}

	n.addrs, n.dialled = []string{"10.0.0.1"}, nil
	_, err = client.Post(t.Context(), &url.URL{Scheme: "https", Host: "hooks.example.com"}, http.Header{}, []byte("{}"))
	if n.dialled != nil || err == nil || !strings.Contains(err.Error(), `add "10.0.0.1/32" to egress.allowed_cidrs`) {
		t.Errorf("once the name points inward: dialled %v: %v", n.dialled, err)
	}
}

func TestAllowedHosts(t *testing.T) {
	hosts, err := egress.ParseHosts([]string{"Hooks.example.com", "ci.example.com:8443", "[2001:db8::1]:8443", "192.0.2.1", "bücher.example", "my_bot:443"})
	if err != nil {
		t.Fatal(err)
	}
	const malformed = "malformed"
	for address, want := range map[string]string{
		"https://hooks.example.com": "", "HTTPS://HOOKS.example.com.:443/a?b=c": "", "https://ci.example.com:08443/": "", "https://my_bot/": "",
		"https://[2001:DB8:0::1]:8443/": "", "https://192.0.2.1/": "", "https://xn--bcher-kva.example/": "", "https://bücher.example/": "",

		"https://ci.example.com/": "ci.example.com", "https://hooks.example.com:8443/": "hooks.example.com:8443",
		"https://a.hooks.example.com/": "a.hooks.example.com", "https://hooks.example.com.example.org/": "hooks.example.com.example.org",
		"https://[2001:db8::1]/": "[2001:db8::1]", "https://3221225985/": "3221225985",

		"": malformed, "hooks.example.com": malformed, "http://hooks.example.com/": malformed, "https:hooks.example.com": malformed, "https:///a": malformed,
		"https://sam:EXAMPLE@hooks.example.com/": malformed, "https://@hooks.example.com/": malformed, "https://hooks.example.com/#": malformed,
		"https://hooks.example.com/EXAMPLE a": malformed, "https://hooks.example.com/EXAMPLE\u200b": malformed, "https://hooks.example.com/\x00": malformed,
		"https://hooks.example.com:0/": malformed, "https://hooks.example.com:65979/": malformed, "https://*/": malformed,
		"https://[fe80::1%25eth0]/": malformed, "https://hooks.example.com/EXAMPLE%zz": malformed, `https://hooks.example.com\@example.org/`: malformed,
	} {
		_, err := hosts.Check(address)
		got := ""
		if refusal, ok := errors.AsType[*egress.HostError](err); ok {
			got = refusal.Entry
		} else if err != nil {
			got = malformed
		}
		if got != want || err != nil && strings.Contains(err.Error(), "EXAMPLE") {
			t.Errorf("%q: got %q (%v), want %q", address, got, err, want)
		}
	}

	star, _ := egress.ParseHosts([]string{"*"})
	_, usual := star.Check("https://example.org/")
	_, otherPort := star.Check("https://example.org:8443/")
	if _, unset := (egress.Hosts{}).Check("https://example.org/"); usual != nil || otherPort == nil || unset == nil {
		t.Errorf("* on 443: %v; * on another port: %v; no entry: %v", usual, otherPort, unset)
	}
	for _, entry := range []string{"", "https://hooks.example.com", "hooks.example.com/", "*.example.com", "*:8443", "2001:db8::1", "a b", "sam@example.com"} {
		if _, err := egress.ParseHosts([]string{entry}); err == nil || !strings.Contains(err.Error(), "webhook.allowed_hosts") {
			t.Errorf("the entry %q: %v", entry, err)
		}
	}
}

func FuzzTheSuggestedEntryAllowsTheAddress(f *testing.F) {
	f.Add("https://Hooks.example.com.:8443/a?b")
	f.Add("https://[::ffff:192.0.2.1]/")
	f.Add("https://bücher.example")
	f.Fuzz(func(t *testing.T, address string) {
		_, err := egress.Hosts{}.Check(address)
		if err == nil {
			t.Fatal("the empty list allows it")
		}
		if refusal, ok := errors.AsType[*egress.HostError](err); ok {
			hosts, err := egress.ParseHosts([]string{refusal.Entry})
			if _, refused := hosts.Check(address); err != nil || refused != nil {
				t.Fatalf("with %q: %v, %v", refusal.Entry, err, refused)
			}
		}
	})
}
