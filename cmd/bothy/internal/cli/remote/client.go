// Package remote is the command line's connection to a server. It finds the server and a token, signs in
// and steps up when a call needs it, and follows pages and streams.
package remote

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
	"example.com/bothy/server/base/secret"
)

// callTimeout is a backstop. The server's own timeouts are shorter.
const callTimeout = time.Minute

// Options are the flags that say how to reach the server.
type Options struct {
	Server, CAFile string
	Plaintext      bool
}

// Client is a [grpc.ClientConnInterface] that connects on first use and returns [fault.Error]s. It is not
// safe for concurrent use.
type Client struct {
	Options
	// Unattended disables prompts.
	Unattended bool
	// Warn tells the user about a delay.
	Warn func(format string, args ...any)

	conn     *grpc.ClientConn
	endpoint endpoint
	token    secret.Text
	// source is the file that holds the token, unless that is from the environment.
	source File
	// passwordFile is set while the client acts as the owner of this machine's server.
	passwordFile string
}

// Addr returns the server's address, once a call has been made.
func (c *Client) Addr() string { return c.endpoint.Addr }

func (c *Client) connect() (err error) {
	if c.conn != nil {
		return nil
	}
	if err := c.locate(); err != nil {
		return err
	}
	c.endpoint.Plaintext = c.endpoint.Plaintext || c.Plaintext
	if c.CAFile != "" {
		if c.endpoint.CAFile, err = filepath.Abs(c.CAFile); err != nil {
			return err
		}
	}
	c.conn, err = c.endpoint.dial()
	return err
}

// locate chooses the server and the token. Flags and environment come first, then the saved login, then the
// server on this machine.
func (c *Client) locate() error {
	saved, err := loginFile.load()
	if err != nil {
		return err
	}
	c.endpoint, c.token = saved.endpoint, secret.Text(strings.TrimSpace(os.Getenv("BOTHY_TOKEN")))
	if server := strings.TrimSpace(cmp.Or(c.Server, os.Getenv("BOTHY_SERVER"))); server != "" {
		named, err := parseEndpoint(server, c.Options)
		if err != nil {
			return err
		}
		if !named.is(saved.endpoint) || strings.Contains(server, "://") && named.TLS != saved.TLS {
			c.endpoint = named
		}
	}
	if c.token == "" && c.endpoint.is(saved.endpoint) {
		c.token, c.source = secret.Text(saved.Token), loginFile
	}
	if c.token != "" && c.endpoint.Addr != "" {
		return nil
	}

	here, err := findLocal()
	if c.endpoint.Addr != "" && (err != nil || !c.endpoint.is(here.endpoint) || c.endpoint.TLS && !here.TLS) {
		return nil //nolint:nilerr // The named server is a different one, so this machine's settings do not matter.
	}
	if c.endpoint = here.endpoint; err == nil && c.token == "" {
		c.passwordFile, c.source = here.passwordFile, ownerSessionFile
		if session, _ := ownerSessionFile.load(); session.is(here.endpoint) { // An unreadable file is replaced at the next sign-in.
			c.token = secret.Text(session.Token)
		}
	}
	return err
}

// Invoke implements [grpc.ClientConnInterface].
func (c *Client) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if err := c.connect(); err != nil {
		return err
	}
	policy := proto.GetExtension(Method(method).Options(), v1.E_Policy).(*v1.Policy)
	call := func(ctx context.Context) error {
		limited, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return c.translateError(ctx, c.conn.Invoke(limited, method, request, reply, options...))
	}
	switch {
	case policy.GetCredential() != v1.Credential_CREDENTIAL_TOKEN:
		return call(ctx)
	case strings.HasPrefix(method, sessionService) && policy.GetRate() != v1.RateClass_RATE_CLASS_READ:
		return call(Bearer(ctx, c.token)) // The call is about this session, so signing in again would defeat it.
	}
	// A rate-limited call has had no effect, so even a write is safe to retry.
	throttled := func(err error) bool { return fault.Is(err, fault.RateLimited) }
	return Retry{For: callTimeout, If: throttled, Warn: c.Warn}.Do(ctx, func() error { return c.authorized(ctx, call) })
}

var sessionService = "/" + v1.SessionService_ServiceDesc.ServiceName + "/"

// NewStream implements [grpc.ClientConnInterface]. Use [Client.Follow], which connects and resumes.
func (c *Client) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.conn.NewStream(ctx, desc, method, options...)
}

// Bearer returns a context whose calls carry token.
func Bearer(ctx context.Context, token secret.Text) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token.Reveal())
}

// dialNoise removes the prefixes that gRPC adds to the cause of a failed connection.
var dialNoise = strings.NewReplacer("connection error: desc = ", "", "transport: ", "", "Error while dialing: ", "", `"`, "")

// translateError returns the server's own error, or an explanation of why the server was not reached.
func (c *Client) translateError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	cause := dialNoise.Replace(s.Message())
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case len(s.Details()) > 0, s.Code() == codes.ResourceExhausted:
		return rpcerr.Decode(err)
	case s.Code() == codes.Unimplemented:
		return fmt.Errorf("the server at %s does not offer this: %s", c.Addr(), cause)
	case strings.Contains(cause, "non-printable ASCII"):
		return unauthenticated("The token holds a character that no token has.")
	case strings.Contains(cause, "tls: failed to verify"):
		return untrusted(c.Addr(), cause)
	case strings.Contains(cause, "tls: first record"):
		return fmt.Errorf("%s does not speak TLS. Set its server.tls_cert_file, or add --plaintext", c.Addr())
	case strings.Contains(cause, "server preface"):
		return fault.Busy(fmt.Sprintf("No gRPC answer from %s. Is that its server.grpc_listen_addr, and does it need https://?", c.Addr()), err)
	}
	return fault.Busy(fmt.Sprintf("Cannot reach the server at %s (%s).", c.Addr(), cause), err)
}
