package rpc

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"example.com/bothy/server/store/eventlog"
)

// Readers with other rights or filters are given other choices of one page, in any order.
func TestAStreamIsNeverSentTheBatchOfAnother(t *testing.T) {
	page := []*eventlog.Event{{Seq: 1}, {Seq: 2}, {Seq: 3}, {Seq: 4}}
	rapid.Check(t, func(t *rapid.T) {
		var service Events
		for range 20 {
			scanned := rapid.IntRange(1, len(page)).Draw(t, "scanned")
			visible := slices.DeleteFunc(slices.Clone(page[:scanned]), func(*eventlog.Event) bool { return rapid.Bool().Draw(t, "hidden") })
			batch := service.batchOf(visible, int64(scanned))
			if len(batch.GetItems()) != len(visible) || batch.GetSeq() != int64(scanned) {
				t.Fatalf("got %v for %d events up to %d", batch, len(visible), scanned)
			}
			for i, e := range visible {
				if got := batch.GetItems()[i].GetSeq(); got != e.Seq {
					t.Fatalf("got event %d in place of %d", got, e.Seq)
				}
			}
		}
	})
}

func TestStreamsThatKeepUpShareABatch(t *testing.T) {
	var service Events
	event := &eventlog.Event{Seq: 1}
	first := service.batchOf([]*eventlog.Event{event}, 1)
	if service.batchOf([]*eventlog.Event{event}, 1) != first {
		t.Error("the same event was converted twice")
	}
	if service.batchOf([]*eventlog.Event{{Seq: 1}}, 1) == first {
		t.Error("an event that was read again, perhaps without its text, was sent as it had been")
	}
}
