// Package egress makes all requests to addresses that users have chosen. [Hosts] decides which addresses may be named,
// [Guard] which may be dialled, and [Client] keeps a receiver from costing more than a bounded time and size.
package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"
)

// An answer is read up to 64 KiB in all. The body is read only so that the connection can be reused.
const (
	maxHeaderBytes = 32 << 10
	maxBodyBytes   = 32 << 10
)

// idleTimeout is just below the five seconds after which Apache, Node and uvicorn close an idle connection.
// Bothy must close first: a request that crosses the receiver's close is a failed attempt.
const idleTimeout = 4 * time.Second

// ErrTLS is in the chain of a failed handshake.
var ErrTLS = errors.New("the TLS handshake failed")

// Client posts to receivers. It follows no redirect and uses no proxy.
type Client struct {
	transport *http.Transport
}

// Answer is the part of a response that is kept.
type Answer struct {
	Status     int
	RetryAfter string
}

// NewClient returns a client that trusts roots, or the system's if that is nil. timeout bounds a
// connection's opening, which may outlive the request that asked for it.
func NewClient(guard Guard, roots *x509.CertPool, timeout time.Duration) *Client {
	sessions := tls.NewLRUClientSessionCache(0)
	// HTTP/1.1 alone: on a shared HTTP/2 connection, one stuck subscription could hold up another.
	return &Client{&http.Transport{
		DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns: 4096, MaxIdleConnsPerHost: 4096, IdleConnTimeout: idleTimeout,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			host, portText, err := net.SplitHostPort(address)
			if err != nil {
				return nil, err
			}
			port, err := strconv.ParseUint(portText, 10, 16)
			if err != nil {
				return nil, err
			}
			plain, err := guard.Connect(ctx, host, uint16(port))
			if err != nil {
				return nil, err
			}
			conn := tls.Client(plain, &tls.Config{ServerName: host, RootCAs: roots, ClientSessionCache: sessions})
			if err := conn.HandshakeContext(ctx); err != nil {
				_ = plain.Close()
				return nil, fmt.Errorf("%w: %w", ErrTLS, err)
			}
			return conn, nil
		},
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("only https is allowed")
		},
	}}
}

// LoadRoots reads egress.ca_file. Without one it returns nil, for the system's roots.
func LoadRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	certificates, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("egress.ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(certificates, []byte("\ufeff"))) {
		return nil, fmt.Errorf("egress.ca_file: %s holds no certificate in PEM form", file)
	}
	return roots, nil
}

// Post sends body to an address that [Hosts.Check] has returned. The deadline of ctx covers the whole
// exchange. Once a status has arrived, a failure to read the body is ignored.
func (c *Client) Post(ctx context.Context, to *url.URL, header http.Header, body []byte) (Answer, error) {
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request := &http.Request{Method: http.MethodPost, URL: to, Header: header, ContentLength: int64(len(body)), GetBody: open}
	request.Body, _ = open()
	response, err := c.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	if response.ContentLength != 0 && response.StatusCode != http.StatusSwitchingProtocols { // After a 101, reads would ignore the deadline.
		_, _ = io.CopyN(io.Discard, response.Body, maxBodyBytes)
	}
	return Answer{response.StatusCode, response.Header.Get("Retry-After")}, nil
}

// Close closes the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }
