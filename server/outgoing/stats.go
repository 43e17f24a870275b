package outgoing

import (
	"context"
	"sync"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
)

// statsHours is how many hours of counts are shown and kept.
const statsHours = 24

// Stats returns the counts of a subscription's attempts for each hour of the last day, oldest first.
func (s *Service) Stats(ctx context.Context, id ids.ID) ([]db.WebhookHour, error) {
	sub, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	first := s.firstHour()
	day := make([]db.WebhookHour, statsHours)
	for i := range day {
		day[i].Hour = first.Add(time.Duration(i) * time.Hour)
	}
	rows, err := s.db.ListHours(ctx, sub.Lane, first)
	for _, row := range rows {
		if i := row.Hour.Sub(first) / time.Hour; i < statsHours {
			day[i] = row
		}
	}
	return day, err
}

func (s *Service) firstHour() time.Time {
	return s.Log.Now().Truncate(time.Hour).Add(-(statsHours - 1) * time.Hour)
}

// hours adds up attempts between two sweeps, so that counting costs no row per delivery. A crash loses
// that much of the counts, and nothing of the deliveries.
type hours struct {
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

func (h *hours) add(lane int32, a Attempt) {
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

func (w *worker) saveHours(ctx context.Context) error {
	w.hours.mu.Lock()
	tallies := w.hours.tallies
	w.hours.tallies = nil
	w.hours.mu.Unlock()
	if len(tallies) == 0 {
		return nil
	}
	var p db.AddToHoursParams
	for key, t := range tallies {
		p.Lanes, p.Hours = append(p.Lanes, key.lane), append(p.Hours, time.Unix(key.unix, 0))
		p.Succeeded, p.Failed, p.DurationMs = append(p.Succeeded, t.succeeded), append(p.Failed, t.failed), append(p.DurationMs, t.duration.Milliseconds())
	}
	return w.db.AddToHours(ctx, p)
}
