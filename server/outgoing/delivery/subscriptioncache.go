package delivery

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/outgoing/sign"
	"example.com/bothy/server/store/eventlog"
)

// subscriptionCache keeps the newest [subscriptionSet]. However many workers miss it, one loads it.
type subscriptionCache struct {
	log    *eventlog.Log
	master secret.Key

	loading sync.Mutex
	newest  atomic.Pointer[subscriptionSet]
}

// subscriptionSet is every subscription and signing key, no older than its version. It is immutable.
type subscriptionSet struct {
	version eventlog.SubscriptionsVersion
	// cursorVersion rises when the start of a subscription moves. From then on, the database refuses the
	// deliveries that a consumer has chosen with this set.
	cursorVersion int64
	byLane        map[int32]*subscription
	// enabled holds the subscriptions whose events are queued, and startSeq is the lowest start among them.
	enabled  []*subscription
	startSeq int64
	keys     *sign.Keyring
}

// subscription is a stored subscription with what its app has been allowed.
type subscription struct {
	db.WebhookSubscription
	appState db.AppState
	// types holds those of the subscription's event types that the app is still granted.
	types []string
	// hasScopes says that the app has the scopes that events need.
	hasScopes bool
}

// sends reports whether sub exists and its deliveries go out.
func (sub *subscription) sends() bool {
	return sub != nil && sub.State == db.SubscriptionStateActive && sub.appState == db.AppStateActive
}

// atLeast returns a set that is no older than version.
func (c *subscriptionCache) atLeast(ctx context.Context, version eventlog.SubscriptionsVersion) (*subscriptionSet, error) {
	if set := c.newest.Load(); set != nil && set.version >= version {
		return set, nil
	}
	c.loading.Lock()
	defer c.loading.Unlock()
	if set := c.newest.Load(); set != nil && set.version >= version {
		return set, nil
	}
	set, err := c.load(ctx)
	if err == nil {
		c.newest.Store(set)
	}
	return set, err
}

// current returns a set that has every change committed so far.
func (c *subscriptionCache) current(ctx context.Context) (*subscriptionSet, error) {
	versions, err := c.log.Versions(ctx)
	if err != nil {
		return nil, err
	}
	return c.atLeast(ctx, versions.Subscriptions)
}

// load reads both versions first, so that the rows are no older than either.
func (c *subscriptionCache) load(ctx context.Context) (*subscriptionSet, error) {
	versions, err := c.log.Versions(ctx)
	if err != nil {
		return nil, err
	}
	cursor, err := c.log.DB.GetWebhookCursor(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := c.log.DB.ListSubscriptions(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := c.log.DB.ListSigningKeys(ctx)
	if err != nil {
		return nil, err
	}

	set := &subscriptionSet{version: versions.Subscriptions, cursorVersion: cursor.Version, startSeq: math.MaxInt64, byLane: make(map[int32]*subscription, len(rows))}
	for _, row := range rows {
		sub := &subscription{WebhookSubscription: row.WebhookSubscription, appState: row.AppState}
		sub.types = slices.DeleteFunc(slices.Clone(sub.EventTypes), func(t string) bool { return !slices.Contains(row.EventSubscriptions, t) })
		sub.hasScopes = !slices.ContainsFunc(words.As[string](apps.EventScopes), func(scope string) bool { return !slices.Contains(row.GrantedScopes, scope) })
		set.byLane[sub.Lane] = sub
		if sub.State != db.SubscriptionStateDisabled {
			set.enabled, set.startSeq = append(set.enabled, sub), min(set.startSeq, sub.StartSeq)
		}
	}
	set.keys, err = sign.OpenKeyring(c.master, keys)
	return set, err
}
