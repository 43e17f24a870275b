package outgoing

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/store/eventlog"
)

// roster is every subscription and signing key, no older than one version of the subscriptions. It never changes.
type roster struct {
	version eventlog.SubscriptionsVersion
	// handovers counts the calls of [handOver]. After another, the consumer can queue nothing by this roster.
	handovers int64
	byLane    map[int32]*member
	// live holds the members that get deliveries, and start is the lowest start_seq among them.
	live  []*member
	start int64

	keys    []db.SigningKey
	private map[string]ed25519.PrivateKey
}

// member is a subscription with what its app has been allowed.
type member struct {
	db.WebhookSubscription
	appState db.AppState
	// types holds those of the subscription that the app still has.
	types []string
	// scoped says that the app has the scopes that events need.
	scoped bool
}

// rosters keeps the newest roster. However many couriers miss it, one loads it.
type rosters struct {
	loading sync.Mutex
	newest  atomic.Pointer[roster]
}

// roster returns one that is no older than version.
func (s *Service) roster(ctx context.Context, version eventlog.SubscriptionsVersion) (*roster, error) {
	if r := s.rosters.newest.Load(); r != nil && r.version >= version {
		return r, nil
	}
	s.rosters.loading.Lock()
	defer s.rosters.loading.Unlock()
	if r := s.rosters.newest.Load(); r != nil && r.version >= version {
		return r, nil
	}
	r, err := s.loadRoster(ctx)
	if err == nil {
		s.rosters.newest.Store(r)
	}
	return r, err
}

// currentRoster returns one that has every change committed so far.
func (s *Service) currentRoster(ctx context.Context) (*roster, error) {
	versions, err := s.Log.Versions(ctx)
	if err != nil {
		return nil, err
	}
	return s.roster(ctx, versions.Subscriptions)
}

func (s *Service) loadRoster(ctx context.Context) (*roster, error) {
	versions, err := s.Log.Versions(ctx)
	if err != nil {
		return nil, err
	}
	cursor, err := s.db.GetWebhookCursor(ctx) // First, so that the rest is no older than its handovers.
	if err != nil {
		return nil, err
	}
	rows, err := s.db.ListSubscriptions(ctx)
	if err != nil {
		return nil, err
	}
	r := &roster{
		version: versions.Subscriptions, handovers: cursor.Version, start: math.MaxInt64,
		byLane: make(map[int32]*member, len(rows)), private: map[string]ed25519.PrivateKey{},
	}
	for _, row := range rows {
		m := &member{WebhookSubscription: row.WebhookSubscription, appState: row.AppState}
		m.types = slices.DeleteFunc(slices.Clone(m.EventTypes), func(t string) bool { return !slices.Contains(row.EventSubscriptions, t) })
		m.scoped = !slices.ContainsFunc(words.As[string](apps.EventScopes), func(scope string) bool { return !slices.Contains(row.GrantedScopes, scope) })
		r.byLane[m.Lane] = m
		if m.State != db.SubscriptionStateDisabled {
			r.live, r.start = append(r.live, m), min(r.start, m.StartSeq)
		}
	}

	if r.keys, err = s.db.ListSigningKeys(ctx); err != nil {
		return nil, err
	}
	for _, key := range r.keys {
		seed, err := s.Master.Open(keyPurpose, key.Sealed)
		if err != nil {
			return nil, fmt.Errorf("signing key %s: %w", key.Kid, err)
		}
		r.private[key.Kid] = ed25519.NewKeyFromSeed(seed)
	}
	return r, nil
}

// sends reports whether m exists and its deliveries go out.
func (m *member) sends() bool {
	return m != nil && m.State == db.SubscriptionStateActive && m.appState == db.AppStateActive
}
