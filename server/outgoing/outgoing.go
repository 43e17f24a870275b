// Package outgoing keeps the subscriptions of apps to events. Package [delivery] sends them.
//
// What an owner can do is in subscriptions.go, deliveries.go, redeliver.go, replay.go, testevent.go and keys.go.
// When sending runs into a problem, problems.go stops the subscription and tells the owner.
package outgoing

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/bothy/server/base/egress"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// Options configures a [Service].
type Options struct {
	Delivery delivery.Options
	Chat     *chat.Service
	// Overlap is how long a secret or a key still signs after its rotation.
	Overlap time.Duration
}

// Service holds the use cases of outgoing webhooks.
type Service struct {
	log     *eventlog.Log
	db      *postgres.DB
	chat    *chat.Service
	sender  *delivery.Sender
	master  secret.Key
	hosts   egress.Hosts
	overlap time.Duration
	// laneWrites lets one call of [Service.writeLane] at a time compete for the log's lock, so that their waits for
	// rows do not add up in front of a post.
	laneWrites *semaphore.Weighted
}

// New returns the service.
func New(opts Options) (s *Service, err error) {
	d := opts.Delivery
	s = &Service{log: d.Log, db: d.Log.DB, chat: opts.Chat, master: d.Master, hosts: d.Hosts, overlap: opts.Overlap, laneWrites: semaphore.NewWeighted(1)}
	s.sender, err = delivery.New(d, s.report)
	return s, errors.Join(err, s.registerGauges(d.Meter))
}

// Run sends deliveries until ctx ends. Any number of nodes may run it.
func (s *Service) Run(ctx context.Context) { s.sender.Run(ctx) }

// Close closes the connections to receivers.
func (s *Service) Close() { s.sender.Close() }
