// Package call is what a transport and the interceptor chain tell each other about one call, beside
// its messages. It travels in the context, so no client can forge it as it could metadata.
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

// JSON writes messages the way that every answer, stream and delivery has them.
var JSON = protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}

// Info holds the client, headers and status of one call.
type Info struct {
	ClientIP      netip.Addr
	CorrelationID string
	Header        http.Header
	// Load reads the body into the request. Until then a sender has cost no memory. It is nil where the
	// transport has done so already.
	Load func(ctx context.Context, request proto.Message, limit Limit) error

	// Reply takes the headers of the answer.
	Reply http.Header
	// Status is the HTTP status of the answer, and Text its whole body if that is not JSON.
	Status int
	Text   string
}

// Limit is a bound on a body, with the configuration key that sets it.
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

// ClientIP returns who sent a request: the peer, or behind trusted proxies the nearest address in
// X-Forwarded-For that is not one of them. Anything further left is the client's own claim.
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

// parseAddr takes an address with or without a port.
func parseAddr(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(text)
	}
	return addr.Unmap().WithZone("")
}
