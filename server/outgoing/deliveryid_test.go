package outgoing

import (
	"testing"

	"pgregory.net/rapid"

	"example.com/bothy/server/base/ids"
)

func TestADeliveryIDHoldsItsLaneAndSeq(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lane, seq := rapid.Int32Range(1, 1<<laneBits-1).Draw(t, "lane"), rapid.Int64Range(1, 1<<53-1).Draw(t, "seq")
		id := deliveryID(ids.New(), lane, seq)
		if gotLane, gotSeq := parseDeliveryID(id); gotLane != lane || gotSeq != seq || !id.IsV7() {
			t.Fatalf("%s gives %d, %d", id, gotLane, gotSeq)
		}
	})
}

// Owners keep ids, and so does the audit log.
func TestADeliveryIDDoesNotChange(t *testing.T) {
	event := ids.Of("01a2d622-7cd7-7abc-9def-0123456789ab")
	if got := deliveryID(event, 0x12345, 0x6789).String(); got != "01a2d622-7cd7-7012-8d14-000000006789" {
		t.Errorf("got %s", got)
	}
}
