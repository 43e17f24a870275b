package delivery

import (
	"bytes"
	"context"
	"sync"

	"example.com/bothy/server/store/eventlog"
)

const (
	// The cache holds two generations of this much text, and drops the older when the younger is full.
	// Rendering doubles the memory.
	generationBytes = 8 << 20
	// eventOverhead estimates the size of an event without its text.
	eventOverhead = 1 << 10
	// readAheadBytes bounds the text that one miss loads.
	readAheadBytes = 256 << 10
)

// eventCache shares events and their envelopes among all lanes. A lane holds only the seqs of its deliveries,
// so memory does not grow with lanes times backlog.
type eventCache struct {
	log    *eventlog.Log
	render func(*eventlog.Event) ([]byte, error)
	// loading makes the lanes that miss the same event load it once.
	loading sync.Mutex

	mu         sync.RWMutex
	young, old map[int64]*cachedEvent
	youngBytes int
}

type cachedEvent struct {
	*eventlog.Event
	// At a later version its text may have been deleted.
	version eventlog.RedactionVersion
	// envelopePrefix renders the event at most once.
	envelopePrefix func() ([]byte, error)
}

// add keeps events that were read no earlier than version, and returns the first.
func (c *eventCache) add(version eventlog.RedactionVersion, events []*eventlog.Event) (first *cachedEvent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range events {
		if c.young == nil || c.youngBytes > generationBytes {
			c.young, c.old, c.youngBytes = map[int64]*cachedEvent{}, c.young, 0
		}
		cached := &cachedEvent{e, version, sync.OnceValues(func() ([]byte, error) { return c.render(e) })}
		c.young[e.Seq] = cached
		c.youngBytes += eventOverhead + eventlog.TextBytes(e)
		if first == nil {
			first = cached
		}
	}
	return first
}

// get returns nil unless the event was read no earlier than version.
func (c *eventCache) get(version eventlog.RedactionVersion, seq int64) *cachedEvent {
	c.mu.RLock()
	defer c.mu.RUnlock()
	e := c.young[seq]
	if e == nil {
		e = c.old[seq]
	}
	if e == nil || e.version < version {
		return nil
	}
	return e
}

// load returns the event of the first seq, or nil if it has left the log, and also caches some of the others.
func (c *eventCache) load(ctx context.Context, version eventlog.RedactionVersion, seqs []int64, sizes []int32) (*cachedEvent, error) {
	c.loading.Lock()
	defer c.loading.Unlock()
	if e := c.get(version, seqs[0]); e != nil {
		return e, nil
	}
	count := 0
	for size := 0; count < len(seqs) && size < readAheadBytes; count++ {
		size += int(sizes[count])
	}
	events, err := c.log.Get(ctx, seqs[:count])
	if err != nil || len(events) == 0 || events[0].Seq != seqs[0] {
		return nil, err
	}
	return c.add(version, events), nil
}

// envelopePrefix renders what all subscriptions share: the envelope up to where its subscription_id goes.
func (s *Sender) envelopePrefix(e *eventlog.Event) ([]byte, error) {
	body, err := s.Envelope(e)
	return bytes.TrimSuffix(body, []byte("}")), err
}
