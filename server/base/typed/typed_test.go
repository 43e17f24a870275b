package typed_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/typed"
)

const day = 24 * time.Hour

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, " 1H 30M ": 90 * time.Minute, "1.5h": 90 * time.Minute, "30 d": 30 * day, "1d12h": 36 * time.Hour,
	} {
		if got, ok := typed.Duration(text); !ok || got != want {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
	}
	for _, text := range []string{"", "30", "1,5h", "1 5h", "-1h", "1d-1h", "1.5d", "d", "3 months", "6M", "6 M", "99999999d", "65535d2562047h"} {
		if got, ok := typed.Duration(text); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestADurationReadsAsItIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{1, time.Millisecond, time.Second, time.Minute, time.Hour, day}).Draw(t, "unit")
		want := unit * time.Duration(rapid.Int64Range(0, int64(36500*day/unit)).Draw(t, "count"))
		if got, ok := typed.Duration(typed.FormatDuration(want)); !ok || got != want {
			t.Fatalf("%v was written as %q and read as %v", want, typed.FormatDuration(want), got)
		}
	})
}

func TestHeaders(t *testing.T) {
	read := func(text string) (map[string]string, error) {
		request := &bothyv1.CreateWebhookSubscriptionRequest{}
		m := request.ProtoReflect()
		err := typed.AddHeaders(m.Mutable(m.Descriptor().Fields().ByName("headers")).Map(), text)
		return request.GetHeaders(), err
	}
	got, err := read("# ours\r\n x-team : a:b \r\n\r\nAccept:")
	if want := map[string]string{"X-Team": "a:b", "Accept": ""}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	for _, text := range []string{"A: 1\nBearer EXAMPLE", "A: 1\na: EXAMPLE"} {
		if _, err := read(text); err == nil || !strings.HasPrefix(err.Error(), "line 2") || strings.Contains(err.Error(), "EXAMPLE") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
