package outgoing_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// model is a receiver that knows what was posted, and what it has accepted.
type model struct {
	mu sync.Mutex
	// faults holds the answers to the next requests. Zero drops the connection, and dies is a 200 that
	// the worker does not live to record.
	faults           []int
	posted, accepted []string
	// repeats is how many more times an accepted event may come again.
	repeats    int
	violations []string
}

const dies = -1

func (m *model) answer(w *world) outgoingtest.Handler {
	return func(rw http.ResponseWriter, r *http.Request, got outgoingtest.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		isNew := !slices.Contains(m.accepted, got.Text())
		if isNew && got.Text() != fmt.Sprint("m", len(m.accepted)) {
			m.violations = append(m.violations, fmt.Sprintf("%s came after %v", got.Text(), m.accepted))
		}
		status := http.StatusOK
		if len(m.faults) > 0 {
			status, m.faults = m.faults[0], m.faults[1:]
		}
		switch status {
		case 0:
			raw("", "", 0)(rw, r, got)
			return
		case dies: // To the database, that is a lease whose holder never comes back.
			w.sql("UPDATE webhook_lanes SET epoch = epoch + 1, leased_until = now() + '50ms'")
			m.repeats++
		case http.StatusOK:
		default:
			rw.WriteHeader(status)
			return
		}
		if isNew {
			m.accepted = append(m.accepted, got.Text())
		} else if m.repeats--; m.repeats < 0 {
			m.violations = append(m.violations, got.Text()+" came again without a cause")
		}
	}
}

func (m *model) with(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func TestNothingIsLostOrOvertakenWhateverHappens(t *testing.T) {
	const checks = "rapid.checks" // Each check runs for seconds, so there are few unless more are asked for.
	if f := flag.Lookup(checks); f.Value.String() == f.DefValue {
		_ = flag.Set(checks, "6")
		defer func() { _ = flag.Set(checks, f.DefValue) }()
	}
	w := newWorld(t, quickRetries, role(config.RoleAPI))
	workers := []*servertest.Node{w.Join(role(config.RoleWorker)), w.Join(role(config.RoleWorker))}

	rapid.Check(t, func(t *rapid.T) {
		m, s, before := &model{}, w.subscribe(nil), len(w.receiver.Requests())
		defer w.Owner().Do(http.MethodDelete, s.path, nil)
		w.receiver.Answer(m.answer(w))
		secrets := []string{s.secret}
		t.Repeat(map[string]func(*rapid.T){
			"post": func(t *rapid.T) {
				for range rapid.IntRange(1, 5).Draw(t, "posts") {
					m.posted = append(m.posted, fmt.Sprint("m", len(m.posted)))
					w.post(m.posted[len(m.posted)-1])
				}
			},
			"fault": func(t *rapid.T) {
				faults := rapid.SliceOfN(rapid.SampledFrom([]int{0, 302, 429, 500, 503, dies}), 1, 3).Draw(t, "faults")
				m.with(func() { m.faults = append(m.faults, faults...) })
			},
			"state": func(t *rapid.T) { s.enter(rapid.SampledFrom([]string{"active", "active", "paused"}).Draw(t, "state")) },
			"redeliver": func(t *rapid.T) {
				pick := rapid.IntRange(0, 49).Draw(t, "pick")
				if list := s.deliveries().Get("items.#.id").Array(); len(list) > 0 {
					m.with(func() { m.repeats++ })
					s.act(list[pick%len(list)].Str, "redeliver").Want(http.StatusAccepted)
				}
			},
			"rotate": func(t *rapid.T) {
				secrets = append(secrets, s.patch(J{"rotate_hmac_secret": true}).Want(http.StatusOK).Text("hmac_secret"))
				w.Owner().Post("/signing-keys/rotate", J{"emergency": rapid.Bool().Draw(t, "emergency")}).Want(http.StatusOK)
			},
			"restart": func(*rapid.T) {
				stop(w.t, workers[0])
				workers = append(workers[1:], w.Join(role(config.RoleWorker)))
			},
		})

		s.enter("active")
		servertest.Eventually(w.t, "every event", func() (done bool) {
			m.with(func() { done = len(m.accepted) >= len(m.posted) || m.violations != nil })
			return done
		})
		s.becomes("pending_count", "0")
		m.with(func() {
			if !slices.Equal(m.accepted, m.posted) || m.violations != nil {
				t.Fatalf("posted %v, accepted %v: %q", m.posted, m.accepted, m.violations)
			}
		})
		webhookIDs := map[string]string{}
		for _, r := range w.receiver.Requests()[before:] {
			id := r.Header.Get("Webhook-Id")
			if first, seen := webhookIDs[r.Text()]; seen && first != id || !slices.ContainsFunc(secrets, func(key string) bool { return s.check(r, key) == nil }) {
				t.Fatalf("%s has another webhook-id or no good signature: %v", r.Text(), r.Header)
			}
			webhookIDs[r.Text()] = id
		}
	})
}
