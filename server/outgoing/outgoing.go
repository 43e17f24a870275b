// Package outgoing delivers the events of apps to their HTTPS addresses: signed, in order, at least once.
//
// Each subscription has a lane. The consumer follows the event log and queues a delivery in every lane
// that wants an event. A courier leases a lane, and sends and records its heads one after another. A lane
// is one goroutine, so a slow receiver holds up nothing but its own.
//
// Couriers decide on a cached roster and read ahead. Every change that matters to a delivery raises the
// rights version, and the record of each delivery returns that version, so it fences the next one.
package outgoing

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/eventlog"
	"example.com/bothy/server/ids"
	"example.com/bothy/server/outgoing/egress"
	"example.com/bothy/server/postgres"
	"example.com/bothy/server/secret"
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

// Subscription is a subscription with how it is faring.
type Subscription struct {
	db.WebhookSubscription
	db.GetLaneProgressRow
}

// Get returns one subscription.
func (s *Service) Get(ctx context.Context, id ids.ID) (Subscription, error) {
	row, err := s.load(ctx, id)
	if err != nil {
		return Subscription{}, err
	}
	return s.withProgress(ctx, row)
}

// List returns the subscriptions of an app, oldest first.
func (s *Service) List(ctx context.Context, app, after ids.ID, limit int32) ([]Subscription, error) {
	if _, err := postgres.Found(s.db.GetApp(ctx, app)); err != nil {
		return nil, err
	}
	rows, err := s.db.ListSubscriptionsOfApp(ctx, app, after, limit)
	list := make([]Subscription, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		list[i], err = s.withProgress(ctx, rows[i])
	}
	return list, err
}

func (s *Service) load(ctx context.Context, id ids.ID) (db.WebhookSubscription, error) {
	return postgres.Found(s.db.GetSubscription(ctx, id))
}

// withProgress counts the queue, so it does not belong under the log's lock.
func (s *Service) withProgress(ctx context.Context, row db.WebhookSubscription) (Subscription, error) {
	progress, err := s.db.GetLaneProgress(ctx, row.Lane)
	return Subscription{row, progress}, err
}
