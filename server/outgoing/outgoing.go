// Package outgoing delivers the events of apps to their HTTPS addresses: signed, in order, at least once.
//
// Each subscription has a lane: its queue of deliveries, of which the first is the head. The way of an event:
//
//	consumer.go  follows the event log, and queues a delivery in each lane that is entitled to the event
//	worker.go    wakes the courier of that lane, or starts one
//	courier.go   leases the lane and takes its heads one after another
//	attempt.go   signs a head with package sign, and posts it with package egress
//	recorder.go  records a plain success, along with those of other lanes
//	settle.go    records any other result, with the verdict of retry.go
//
// A courier is one goroutine, so a slow receiver holds up nothing but its own lane.
//
// Couriers read ahead, and decide on two caches: roster.go has the subscriptions and keys, eventcache.go
// the events. Every change that matters to a delivery raises one of the [eventlog.Versions]. Each record
// returns them, so a courier learns of a change before its next attempt.
//
// Events that the consumer has passed reach a lane through backfill.go, and gap.go deals with those that
// left the log too early. What an owner can do is in subscriptions.go, deliveries.go, steer.go, replay.go,
// testevent.go and keys.go.
package outgoing

import (
	"crypto/x509"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"example.com/bothy/server/base/egress"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// Options holds what the service stands on.
type Options struct {
	Log    *eventlog.Log
	Chat   *chat.Service
	Master secret.Key
	// Envelope returns an event as a JSON object, as lists and streams have it.
	Envelope func(*eventlog.Event) ([]byte, error)

	Hosts        egress.Hosts
	AllowedCIDRs []netip.Prefix
	// Roots signs the certificates of receivers. Nil means the system's.
	Roots *x509.CertPool
	Retry Retry
	// Timeout bounds one attempt, and DatabaseTimeout one step of bookkeeping.
	Timeout, DatabaseTimeout time.Duration
	// MaxPending is how many deliveries may wait before a subscription pauses.
	MaxPending int64
	// Overlap is how long a secret or a key still signs after its rotation.
	Overlap time.Duration

	UserAgent string
	Tracer    trace.Tracer
	Meter     metric.Meter
}

// Service holds the use cases of outgoing webhooks. Only a node that calls [Service.Run] delivers.
type Service struct {
	Options
	db      *postgres.DB
	logger  *slog.Logger
	client  *egress.Client
	rosters rosters
	metrics metrics
}

// New returns the service.
func New(opts Options) (s *Service, err error) {
	guard := egress.Guard{Allowed: opts.AllowedCIDRs, Resolve: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext}
	s = &Service{Options: opts, db: opts.Log.DB, logger: opts.Log.Logger, client: egress.NewClient(guard, opts.Roots, opts.Timeout)}
	return s, s.measure()
}

// Close closes the connections to receivers.
func (s *Service) Close() { s.client.Close() }
