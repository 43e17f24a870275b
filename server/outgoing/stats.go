package outgoing

import (
	"context"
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
	return s.log.Now().Truncate(time.Hour).Add(-(statsHours - 1) * time.Hour)
}
