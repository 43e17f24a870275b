// Package delivery sends the events of apps to their HTTPS addresses: signed, in order, at least once.
//
// Each subscription has a lane: its queue of deliveries, of which the first is the head. The way of an event:
//
//	consumer.go    follows the event log, and queues a delivery in each lane that is entitled to the event
//	dispatcher.go  wakes the worker of that lane, or starts one
//	laneworker.go  leases the lane and sends its deliveries one after another
//	attempt.go     signs a delivery with package sign, and posts it with package egress
//	recorder.go    records an ordinary success, along with those of other lanes
//	result.go      records any other result, with the verdict of retry.go
//
// A lane worker is one goroutine, so a slow receiver holds up nothing but its own lane.
//
// Lane workers read ahead, and rely on two caches: subscriptioncache.go and eventcache.go. Every change that
// matters to a delivery raises one of the [eventlog.Versions]. Recording a result returns them, so a worker
// learns of a change before its next attempt.
//
// Events that the consumer has passed reach a lane through backfill.go, and gap.go deals with those that
// expired before they were sent.
//
// This package never changes a subscription. It hands each [Problem] to a [Reporter], which does.
package delivery

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"example.com/bothy/server/base/egress"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// Options configures a [Sender].
type Options struct {
	Log    *eventlog.Log
	Master secret.Key
	// Envelope returns an event as a JSON object, as lists and streams have it.
	Envelope func(*eventlog.Event) ([]byte, error)

	Hosts        egress.Hosts
	AllowedCIDRs []netip.Prefix
	// Roots signs the certificates of receivers. Nil means the system's.
	Roots *x509.CertPool
	Retry Retry
	// Timeout bounds one attempt, and DatabaseTimeout one step of work in the database.
	Timeout, DatabaseTimeout time.Duration
	// MaxPending is how many deliveries may wait before a subscription pauses.
	MaxPending int64

	UserAgent string
	Tracer    trace.Tracer
	Meter     metric.Meter
}

// Sender sends deliveries. Only a node that calls [Sender.Run] works on the lanes.
type Sender struct {
	Options
	report        Reporter
	db            *postgres.DB
	logger        *slog.Logger
	client        *egress.Client
	subscriptions subscriptionCache
	metrics       metrics
}

// New returns a sender that tells report of its problems.
func New(opts Options, report Reporter) (*Sender, error) {
	guard := egress.Guard{Allowed: opts.AllowedCIDRs, Resolve: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext}
	s := &Sender{
		Options: opts, report: report, db: opts.Log.DB, logger: opts.Log.Logger,
		client:        egress.NewClient(guard, opts.Roots, opts.Timeout),
		subscriptions: subscriptionCache{log: opts.Log, master: opts.Master},
	}
	return s, s.metrics.register(opts.Meter)
}

// SendNow makes one attempt to send e to the receiver of a lane. It bypasses the queue and records nothing.
func (s *Sender) SendNow(ctx context.Context, lane int32, e *eventlog.Event) (Attempt, error) {
	subs, err := s.subscriptions.current(ctx)
	if err != nil {
		return Attempt{}, err
	}
	sub := subs.byLane[lane]
	if sub == nil {
		return Attempt{}, fault.ErrNotFound
	}
	to, err := s.newTarget(subs, sub)
	if err != nil {
		return Attempt{}, err
	}
	envelope, err := s.envelopePrefix(e)
	if err != nil {
		return Attempt{}, err
	}
	// The receiver gets as long as in a real attempt, which may be longer than the caller's deadline.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeout)
	defer cancel()
	return s.send(ctx, to, e, envelope, false), nil
}

// Close closes the connections to receivers.
func (s *Sender) Close() { s.client.Close() }
