package authz

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"example.com/bothy/gen/db"
)

// Version numbers the states of the rights. Database triggers raise it with every change to
// something that a request is authorized on, under the lock that every write takes.
//
// A request decides on facts that were read no earlier than its version, and its write names that
// version. If the version still holds at the commit, so did the facts. That is how a revoke binds
// every node at once without a look-up per post.
type Version int64

// AnyVersion is for a write that depends on no rights. Nothing is cached under it.
const AnyVersion Version = 0

// ErrStale says that the rights changed between a decision and its commit. Nothing was written, and
// the request must be decided again.
var ErrStale = errors.New("rights have changed since the request was decided")

// VersionTracker holds the highest [Version] that this node has seen.
type VersionTracker struct {
	queries *db.Queries
	known   atomic.Int64
}

// NewVersionTracker reads the current version.
func NewVersionTracker(ctx context.Context, queries *db.Queries) (*VersionTracker, error) {
	v := &VersionTracker{queries: queries}
	_, err := v.Current(ctx)
	return v, err
}

// Known returns the version without asking the database, so it may be out of date.
func (v *VersionTracker) Known() Version { return Version(v.known.Load()) }

// Current asks the database.
func (v *VersionTracker) Current(ctx context.Context) (Version, error) {
	current, err := v.queries.GetRightsVersion(ctx)
	if err != nil {
		return 0, err
	}
	v.Saw(Version(current))
	return Version(current), nil
}

// Saw notes a version that was read along with something else.
func (v *VersionTracker) Saw(version Version) {
	for known := v.known.Load(); known < int64(version); known = v.known.Load() {
		v.known.CompareAndSwap(known, int64(version))
	}
}

// cacheSize bounds each cache in entries.
const cacheSize = 10_000

// Cache holds facts for as long as the [Version] does not move. Every table that load reads must
// have the trigger that raises it. Errors are not cached, so an insert needs no trigger unless it
// changes a result that was there before.
type Cache[K comparable, V any] struct {
	load    func(context.Context, K) (V, error)
	entries *otter.Cache[K, versioned[V]]
}

type versioned[V any] struct {
	version Version
	value   V
}

// NewCache returns a cache over load. Values are shared and must not be changed.
func NewCache[K comparable, V any](load func(context.Context, K) (V, error)) *Cache[K, V] {
	return &Cache[K, V]{load, otter.Must(&otter.Options[K, versioned[V]]{MaximumSize: cacheSize})}
}

// Get returns facts that are no older than version. It must not be called inside a transaction: it
// may wait for a second connection.
func (c *Cache[K, V]) Get(ctx context.Context, version Version, key K) (V, error) {
	if value, ok := c.GetIfPresent(version, key); ok {
		return value, nil
	}
	value, err := c.load(ctx, key)
	if err == nil {
		c.entries.Set(key, versioned[V]{version, value})
	}
	return value, err
}

// GetIfPresent is [Cache.Get] without touching the database.
func (c *Cache[K, V]) GetIfPresent(version Version, key K) (V, bool) {
	e, ok := c.entries.GetIfPresent(key)
	return e.value, ok && version != AnyVersion && e.version >= version
}

// Peek returns what is cached for key, however old, without touching the database.
func (c *Cache[K, V]) Peek(key K) (V, bool) {
	e, ok := c.entries.GetIfPresent(key)
	return e.value, ok
}
