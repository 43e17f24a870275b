package console

import pb "example.com/bothy/gen/bothy/v1"

// chart shows a subscription's delivery attempts over the last day.
type chart struct {
	Hours             []chartHour
	Succeeded, Failed int64
	// MeanMillis is the mean over all attempts. The peaks are the highest hourly values, which scale the bars.
	MeanMillis, PeakAttempts, PeakMillis int64
}

// chartHour is one hour's bars. Positions and sizes are in percent.
type chartHour struct {
	*pb.WebhookHour
	X, Width, SucceededHeight, FailedHeight, LatencyHeight float64
}

// Chart returns the chart of a subscription.
func (r *request) Chart(subscription string) (chart, error) {
	stats, err := r.api.GetWebhookStats(r.ctx, &pb.GetWebhookStatsRequest{SubscriptionId: subscription})
	return chartOf(stats.GetHours()), err
}

func chartOf(hours []*pb.WebhookHour) chart {
	var c chart
	var millis int64
	for _, h := range hours {
		attempts, mean := h.GetSucceeded()+h.GetFailed(), int64(h.GetMeanDurationMs())
		c.Succeeded, c.Failed, millis = c.Succeeded+h.GetSucceeded(), c.Failed+h.GetFailed(), millis+attempts*mean
		c.PeakAttempts, c.PeakMillis = max(c.PeakAttempts, attempts), max(c.PeakMillis, mean)
	}
	c.MeanMillis = millis / max(c.Succeeded+c.Failed, 1)
	step := 100 / float64(len(hours))
	for i, h := range hours {
		c.Hours = append(c.Hours, chartHour{
			WebhookHour: h, X: (float64(i) + 0.15) * step, Width: 0.7 * step,
			SucceededHeight: height(h.GetSucceeded(), c.PeakAttempts), FailedHeight: height(h.GetFailed(), c.PeakAttempts),
			LatencyHeight: height(int64(h.GetMeanDurationMs()), c.PeakMillis),
		})
	}
	return c
}

// height has a minimum, so that one failure among thousands of successes is visible. The scale leaves room
// to stack two such bars.
func height(value, peak int64) float64 {
	const minHeight = 2
	if value == 0 {
		return 0
	}
	return minHeight + (100-2*minHeight)*float64(value)/float64(peak)
}
