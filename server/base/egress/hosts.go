package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

const (
	httpsPort = "443"
	anyHost   = "*"
)

// Hosts is webhook.allowed_hosts. The zero value allows nothing.
type Hosts struct {
	// allowed holds each entry as a canonical host and port.
	allowed map[string]bool
}

// HostError refuses a well-formed address whose host or port is not on the list.
type HostError struct {
	// Entry is what would allow it.
	Entry string
}

func (e *HostError) Error() string {
	return fmt.Sprintf("add %q to webhook.allowed_hosts", e.Entry)
}

// ParseHosts reads entries of the form host or host:port, and "*" for every host on port 443.
func ParseHosts(entries []string) (Hosts, error) {
	hosts := Hosts{map[string]bool{}}
	for _, entry := range entries {
		if entry == anyHost {
			hosts.allowed[net.JoinHostPort(anyHost, httpsPort)] = true
			continue
		}
		_, host, port, err := parse("https://" + entry)
		if err != nil || strings.ContainsAny(entry, "/?") {
			return Hosts{}, errors.New(`webhook.allowed_hosts takes entries such as hooks.example.com, hooks.example.com:8443, ` +
				`[2001:db8::1]:8443 or "*", without a scheme, a path or any other wildcard`)
		}
		hosts.allowed[net.JoinHostPort(host, port)] = true
	}
	return hosts, nil
}

// Check parses an address. It fails with a [HostError], or else with what is wrong with its form. No
// error quotes more of the address than its host, because the rest may be a secret.
func (h Hosts) Check(address string) (*url.URL, error) {
	u, host, port, err := parse(address)
	if err != nil {
		return nil, err
	}
	entry := net.JoinHostPort(host, port)
	if !h.allowed[entry] && !h.allowed[net.JoinHostPort(anyHost, port)] {
		return nil, &HostError{strings.TrimSuffix(entry, ":"+httpsPort)}
	}
	return u, nil
}

// HostOf returns all that logs, spans, notices and the audit may say of an address. Its path may be a secret.
func HostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

func parse(address string) (u *url.URL, host, port string, err error) {
	u, err = url.Parse(address)
	switch {
	case err != nil, strings.ContainsFunc(address, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }):
		return nil, "", "", errors.New("it must be a URL without spaces or invisible characters")
	case u.Scheme != "https" || u.Opaque != "":
		return nil, "", "", errors.New("it must begin with https://")
	case u.User != nil:
		return nil, "", "", errors.New("it must hold no user name or password; send those in headers")
	case strings.Contains(address, "#"):
		return nil, "", "", errors.New("it must have no fragment")
	}
	number, err := strconv.ParseUint(cmp.Or(u.Port(), httpsPort), 10, 16)
	if err != nil || number == 0 {
		return nil, "", "", errors.New("its port must be between 1 and 65535")
	}
	host, ok := canonical(u.Hostname())
	if !ok || strings.Contains(host, ":") != strings.HasPrefix(u.Host, "[") {
		return nil, "", "", errors.New("its host must be a DNS name or an IP address")
	}
	return u, host, strconv.FormatUint(number, 10), nil
}

var (
	// names lets underscores through, which container networks have in their names.
	names   = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	dnsName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
)

func canonical(host string) (string, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.String(), addr.Zone() == ""
	}
	name, err := names.ToASCII(host)
	name = strings.TrimSuffix(name, ".")
	return name, err == nil && dnsName.MatchString(name)
}
