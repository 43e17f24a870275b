package eventlog

import (
	"testing"
	"time"
)

func TestABatchSettlesAtASizeThatHoldsTheLockBriefly(t *testing.T) {
	for _, perRow := range []time.Duration{time.Microsecond, 50 * time.Microsecond, time.Millisecond, 3 * time.Millisecond} {
		limit := int32(minBatchRows)
		for range 20 {
			held := time.Duration(limit) * perRow
			if held > shrinkAbove {
				t.Fatalf("at %v a row, a batch of %d holds the lock for %v", perRow, limit, held)
			}
			limit = nextLimit(limit, held)
		}
		if limit < maxBatchRows && time.Duration(limit)*perRow < growBelow {
			t.Errorf("at %v a row, batches stay at %d rows", perRow, limit)
		}
	}
	if got := nextLimit(maxBatchRows, time.Second); got >= maxBatchRows {
		t.Errorf("a slow batch is followed by one of %d rows", got)
	}
}
