package delivery

import (
	"context"
	"sync"
	"time"

	"example.com/bothy/gen/db"
)

// hourlyCounts adds up attempts in memory until the next sweep, so that counting costs no write per delivery.
// A crash loses those counts, but no delivery.
type hourlyCounts struct {
	mu      sync.Mutex
	tallies map[laneHour]tally
}

type laneHour struct {
	lane int32
	unix int64
}

type tally struct {
	succeeded, failed int64
	duration          time.Duration
}

func (h *hourlyCounts) add(lane int32, a Attempt) {
	key := laneHour{lane, a.StartedAt.Truncate(time.Hour).Unix()}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tallies == nil {
		h.tallies = map[laneHour]tally{}
	}
	t := h.tallies[key]
	if t.duration += a.Duration; a.Failure == "" {
		t.succeeded++
	} else {
		t.failed++
	}
	h.tallies[key] = t
}

func (d *dispatcher) saveCounts(ctx context.Context) error {
	d.counts.mu.Lock()
	tallies := d.counts.tallies
	d.counts.tallies = nil
	d.counts.mu.Unlock()
	if len(tallies) == 0 {
		return nil
	}
	var p db.AddToHoursParams
	for key, t := range tallies {
		p.Lanes, p.Hours = append(p.Lanes, key.lane), append(p.Hours, time.Unix(key.unix, 0))
		p.Succeeded, p.Failed, p.DurationMs = append(p.Succeeded, t.succeeded), append(p.Failed, t.failed), append(p.DurationMs, t.duration.Milliseconds())
	}
	return d.db.AddToHours(ctx, p)
}
