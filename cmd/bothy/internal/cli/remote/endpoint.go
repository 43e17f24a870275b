package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server/ops/config"
)

// maxResponseBytes fits a full page of very long messages.
const maxResponseBytes = 256 << 20

// endpoint is a server's address and TLS settings.
type endpoint struct {
	Addr string `json:"addr"`
	TLS  bool   `json:"tls"`
	// CAFile holds certificates to trust beside the system's.
	CAFile string `json:"ca_file,omitempty"`
	// ServerName is the name in the certificate, if that is not the host of Addr.
	ServerName string `json:"server_name,omitempty"`
	// Plaintext records that the user allows a connection without TLS to a remote host.
	Plaintext bool `json:"plaintext,omitempty"`
}

// parseEndpoint reads HOST or HOST:PORT, with an optional scheme that says whether to use TLS. Without a
// scheme, every host but loopback gets TLS.
func parseEndpoint(server string, o Options) (endpoint, error) {
	if !strings.Contains(server, "://") {
		server = "//" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return endpoint{}, input.Invalidf("Give the server as HOST:PORT, with the port of its server.grpc_listen_addr.")
	}
	_, port, _ := net.SplitHostPort(config.Default().Server.GRPCListenAddr)
	var e endpoint
	switch u.Scheme {
	case "":
		e.TLS = !o.Plaintext && (o.CAFile != "" || !IsLoopback(u.Hostname()))
	case "https", "grpcs":
		e.TLS, port = true, "443"
	case "http", "grpc":
	default:
		return endpoint{}, input.Invalidf("The server's address begins with https://, http:// or its host, not with %s://.", u.Scheme)
	}
	e.Addr = net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
	return e, nil
}

// IsLoopback reports whether host is localhost or a loopback address. It does not consult DNS.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// is reports whether two endpoints are the same address.
func (e endpoint) is(other endpoint) bool {
	numeric := func(addr string) string {
		if port, ok := strings.CutPrefix(addr, "localhost:"); ok {
			return "127.0.0.1:" + port
		}
		return addr
	}
	return e.Addr != "" && numeric(e.Addr) == numeric(other.Addr)
}

func (e endpoint) dial() (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	switch host, _, _ := net.SplitHostPort(e.Addr); {
	case e.TLS:
		trusted, err := roots(e.CAFile)
		if err != nil {
			return nil, err
		}
		transport = credentials.NewTLS(&tls.Config{RootCAs: trusted, ServerName: e.ServerName, MinVersion: tls.VersionTLS12})
	case !e.Plaintext && !IsLoopback(host):
		return nil, input.Invalidf("Without TLS, anyone on the way to %s could read your password and token. Use TLS, or add --plaintext.", e.Addr)
	}
	return grpc.NewClient("passthrough:///"+e.Addr,
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponseBytes)),
		// Keep-alive pings detect a dead connection, such as after a laptop has slept.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: minBackoff, Multiplier: 2, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: 10 * time.Second,
		}))
}

// roots returns the system's certificates and those in caFile. Without a file it returns nil, which
// means the system's.
func roots(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	content, err := input.Bytes(context.Background(), caFile)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(content) {
		return nil, input.Invalidf("There is no PEM certificate in %s.", caFile)
	}
	return pool, nil
}

func untrusted(addr, cause string) error {
	return fmt.Errorf("%s: %s. If its certificate is from an authority of your own, add --ca-file", addr, cause)
}
