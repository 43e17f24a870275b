package console

import (
	"fmt"
	"image/color"
	"strings"

	"github.com/boombuler/barcode/qr"

	pb "example.com/bothy/gen/bothy/v1"
)

// chart is a day of a subscription's attempts.
type chart struct {
	Hours             []chartHour
	Succeeded, Failed int64
	// MeanMillis is over all attempts. The peaks are those of the hours, and set the scales.
	MeanMillis, PeakAttempts, PeakMillis int64
}

// chartHour has its place and the heights of its bars in percent.
type chartHour struct {
	*pb.WebhookHour
	X, Width, SucceededHeight, FailedHeight, LatencyHeight float64
}

// Chart returns the last day of a subscription.
func (v *visit) Chart(subscription string) (chart, error) {
	stats, err := v.api.GetWebhookStats(v.ctx, &pb.GetWebhookStatsRequest{SubscriptionId: subscription})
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

// height keeps one failure among thousands of successes visible, and leaves room for two such bars.
func height(value, peak int64) float64 {
	const least = 2
	if value == 0 {
		return 0
	}
	return least + (100-2*least)*float64(value)/float64(peak)
}

// drawing is an SVG path in a square.
type drawing struct {
	Size int
	Path string
}

// qrCode draws the code as a path, which spares the content security policy an exception for data: images.
func qrCode(text string) (drawing, error) {
	const quietZone = 4
	code, err := qr.Encode(text, qr.M, qr.Auto)
	if err != nil {
		return drawing{}, err
	}
	var path strings.Builder
	size := code.Bounds().Dx()
	for y := range size {
		for x := range size {
			if color.GrayModel.Convert(code.At(x, y)) == (color.Gray{}) {
				fmt.Fprintf(&path, "M%d %dh1v1h-1z", x+quietZone, y+quietZone)
			}
		}
	}
	return drawing{size + 2*quietZone, path.String()}, nil
}
