// Package call holds the per-call data that a transport and the interceptor chain exchange besides the
// messages. It travels in the context rather than in gRPC metadata, so that clients cannot forge it.
package call

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/base/ids"
)

// The headers that the core reads or writes. Over gRPC they are metadata.
const (
	CorrelationID    = "Correlation-Id"
	IdempotencyKey   = "Idempotency-Key"
	IdempotentReplay = "Idempotent-Replay"
)

// JSON is the encoding of messages in every response, stream and delivery.
var JSON = protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}

// Info holds the client, headers and status of one call.
type Info struct {
	ClientIP      netip.Addr
	CorrelationID string
	Header        http.Header
	// Load reads and decodes the body. It is deferred so that an unauthenticated sender costs no memory.
	// It is nil if the transport has already decoded the request.
	Load func(ctx context.Context, request proto.Message, limit Limit) error

	// Reply holds the response headers.
	Reply http.Header
	// Status is the HTTP status of the response. Text, if set, replaces its JSON body.
	Status int
	Text   string
}

// Limit is the maximum size of a body, with the configuration key that sets it.
type Limit struct {
	Key   string
	Bytes int64
}

// New returns the Info of a new call.
func New(client netip.Addr, header, reply http.Header) *Info {
	info := &Info{ClientIP: client, CorrelationID: ids.New().String(), Header: header, Reply: reply}
	reply[CorrelationID] = []string{info.CorrelationID}
	return info
}

// MarkReplayed tells the client that the response is that of an earlier request.
func (info *Info) MarkReplayed() { info.Reply.Set(IdempotentReplay, "true") }

type key struct{}

// With returns a context that carries info.
func With(ctx context.Context, info *Info) context.Context {
	return context.WithValue(ctx, key{}, info)
}

// From returns the Info of ctx, or nil.
func From(ctx context.Context) *Info {
	info, _ := ctx.Value(key{}).(*Info)
	return info
}

// ClientIP returns the address of the client: the peer, or behind trusted proxies the rightmost address in
// X-Forwarded-For that is not one of them. The client controls anything further left.
func ClientIP(peer string, header http.Header, proxies []netip.Prefix) netip.Addr {
	client := parseAddr(peer)
	if len(proxies) == 0 {
		return client
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(header["X-Forwarded-For"], ","), ",")) {
		next := parseAddr(strings.TrimSpace(hop))
		if !next.IsValid() || !slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(client) }) {
			break
		}
		client = next
	}
	return client
}

// parseAddr accepts an address with or without a port.
func parseAddr(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(text)
	}
	return addr.Unmap().WithZone("")
}
