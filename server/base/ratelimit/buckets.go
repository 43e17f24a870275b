package ratelimit

import (
	"hash/maphash"
	"math"
	"sync"
	"time"
)

const (
	shardCount = 16
	// shardLimit keeps a class within a few megabytes.
	shardLimit = 3000
	// evictionSample is how many buckets are compared to choose one to forget.
	evictionSample = 16
)

// buckets are this process's buckets of one class. Keys are stored as seeded hashes, so an entry has
// a fixed size whatever a client sends, and nobody can aim at another's bucket or shard.
type buckets struct {
	*policy
	seed   maphash.Seed
	shards [shardCount]shard
}

type shard struct {
	sync.Mutex
	fullAt map[uint64]time.Duration
}

func newBuckets(p *policy) *buckets {
	b := &buckets{policy: p, seed: maphash.MakeSeed()}
	for i := range b.shards {
		b.shards[i].fullAt = map[uint64]time.Duration{}
	}
	return b
}

// update replaces the debt of key with what change makes of it, and returns the debt it found. The
// clock is read under the lock, or a delayed caller would see a later one's time as debt.
func (b *buckets) update(key string, clock func() time.Duration, change func(debt time.Duration) time.Duration) time.Duration {
	hash := maphash.String(b.seed, key)
	s := &b.shards[hash%shardCount]
	s.Lock()
	defer s.Unlock()

	now := clock()
	var debt time.Duration
	fullAt, known := s.fullAt[hash]
	if known {
		debt = min(max(fullAt-now, 0), b.capacity)
	}
	next := change(debt)
	if next == 0 {
		delete(s.fullAt, hash)
		return debt
	}
	if !known && len(s.fullAt) >= shardLimit {
		s.evict()
	}
	s.fullAt[hash] = now + next
	return debt
}

// evict forgets the fullest bucket of a random sample. A flood of new keys uses one token of each bucket
// and a busy sender many, so the flood evicts only its own buckets.
func (s *shard) evict() {
	var victim uint64
	earliest, seen := time.Duration(math.MaxInt64), 0
	for hash, fullAt := range s.fullAt {
		if fullAt < earliest {
			victim, earliest = hash, fullAt
		}
		if seen++; seen == evictionSample {
			break
		}
	}
	delete(s.fullAt, victim)
}
