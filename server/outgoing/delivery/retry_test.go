package delivery

import (
	"math"
	"net/http"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/bothy/gen/db"
)

func TestVerdicts(t *testing.T) {
	now := time.Date(2026, 10, 15, 12, 0, 0, 0, time.UTC)
	r := Retry{Base: 5 * time.Second, Cap: time.Hour, MaxAge: 72 * time.Hour, MaxFailures: 10, Jitter: func(d time.Duration) time.Duration { return d - 1 }}
	retry := func(failures int32, wait time.Duration) verdict {
		return verdict{status: db.DeliveryStatusPending, failures: failures, due: now.Add(wait)}
	}
	for name, c := range map[string]struct {
		status      int
		retryAfter  string
		n, failures int32
		age         time.Duration
		want        verdict
	}{
		"success, however late":          {299, "", 4, 3, 99 * time.Hour, verdict{status: db.DeliveryStatusSucceeded}},
		"first failure":                  {500, "", 1, 0, 0, retry(1, 5*time.Second)},
		"the ceiling doubles":            {404, "", 4, 3, 0, retry(4, 40*time.Second)},
		"up to the cap":                  {301, "", 900, 3, 0, retry(4, time.Hour)},
		"only a throttle may ask":        {500, "60", 1, 0, 0, retry(1, 5*time.Second)},
		"a throttle is not counted":      {502, "", 1, 10, 0, retry(10, 5*time.Second)},
		"seconds, past the cap":          {429, "7200", 1, 0, 0, retry(0, 2*time.Hour)},
		"a date":                         {503, now.Add(time.Minute).Format(http.TimeFormat), 1, 0, 0, retry(0, time.Minute)},
		"less than the backoff":          {504, "1", 1, 0, 0, retry(0, 5*time.Second)},
		"nonsense":                       {429, "-9", 1, 0, 0, retry(0, 5*time.Second)},
		"for ever is cut to the max age": {429, "99999999999999999999999", 1, 0, time.Hour, retry(0, 71*time.Hour)},
		"at the max age":                 {503, "", 1, 0, 72 * time.Hour, verdict{status: db.DeliveryStatusDead, halt: CauseMaxAge}},
		"gone":                           {410, "", 1, 0, 0, verdict{status: db.DeliveryStatusFailed, failures: 1, halt: CauseGone}},
		"the last failure":               {500, "", 1, 9, 0, verdict{db.DeliveryStatusPending, 10, now.Add(5 * time.Second), CauseMaxFailures}},
	} {
		a := Attempt{retryAfter: c.retryAfter}
		a.Failure, _ = classify(c.status, nil)
		if got := r.decide(a, c.n, c.failures, now.Add(-c.age), now); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestBackoffStaysWithinItsBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.Int64Range(1, int64(time.Hour)).Draw(t, "base")
		r := Retry{Base: time.Duration(base), Cap: time.Duration(rapid.Int64Range(base, int64(1000*time.Hour)).Draw(t, "cap"))}
		n := rapid.Int32Min(1).Draw(t, "n")
		if got := r.backoff(n); got < r.Base || got > r.Cap || float64(got) > math.Ldexp(float64(base), int(n-1)) {
			t.Fatalf("got %s", got)
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120")
	f.Add("Thu, 15 Oct 2026 12:00:00 GMT")
	f.Fuzz(func(t *testing.T, header string) {
		if wait := retryAfter(header, time.Now()); wait < 0 {
			t.Errorf("got %s", wait)
		}
	})
}
