//go:build extended

package chaostest

import (
	"flag"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

var (
	chaosSeed   = flag.Uint64("chaos.seed", 1, "chooses the order, the targets and the lengths of the faults")
	chaosRounds = flag.Int("chaos.rounds", 1, "how often each fault is caused")
)

// receivers answers for the subscriptions, and notes what each has accepted.
type receivers struct {
	*outgoingtest.Receiver
	flapping atomic.Bool
	turn     atomic.Int64
	accepted sync.Map // path and event id
}

var subscribers = []string{"/alex", "/sam", "/robin"}

func (r *receivers) answer(w http.ResponseWriter, request *http.Request, got outgoingtest.Request) {
	if r.flapping.Load() {
		switch r.turn.Add(1) % 8 {
		case 0:
			outgoingtest.Hang(w, request, got)
			return
		case 1, 2:
			panic(http.ErrAbortHandler)
		case 3, 4, 5:
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
	}
	r.accepted.Store(got.Path+got.ID, true)
}

func (r *receivers) allHave(event string) bool {
	return !slices.ContainsFunc(subscribers, func(path string) bool { _, has := r.accepted.Load(path + event); return !has })
}

func TestChaos(t *testing.T) {
	t.Logf("seed %d, %d rounds", *chaosSeed, *chaosRounds)
	r := &receivers{Receiver: outgoingtest.Start(t)}
	r.Answer(r.answer)
	c := newCluster(t, "api", deliveringTo(r.Receiver)...)
	for _, path := range subscribers {
		c.subscribe(path[1:], r.URL+path, nil)
	}
	l := &load{cluster: c, apis: []*node{c.first, c.add("api")}}
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	faults := faultsOf(l, []*node{c.add("worker"), c.add("worker")}, r, random)
	stop := l.start(*chaosSeed)
	l.follow(t)
	repeat(t, 1, func(int) { // As any grant or revoke would, so that posts are decided again during faults.
		_, _ = rows[int](c.db, "UPDATE log_head SET rights_version = rights_version + 1 RETURNING 1")
		time.Sleep(250 * time.Millisecond)
	})

	var caused tally
	for range *chaosRounds {
		names := slices.Sorted(maps.Keys(faults))
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range append(names, "") {
			posts, deliveries := l.outcomes.get(acknowledged), len(r.Requests())
			servertest.Eventually(t, "posts and deliveries to go on", func() bool {
				return l.outcomes.get(acknowledged) > posts+50 && len(r.Requests()) > deliveries+50
			})
			if name != "" {
				t.Log(name)
				faults[name]()
				caused.add(name)
			}
		}
	}
	stop()
	t.Logf("faults: %v", caused.of)
	only(t, l.outcomes.of, acknowledged, refused, cutOff)
	checkMessages(t, l)
	checkEvents(t, l, r)
}

func faultsOf(l *load, workers []*node, r *receivers, random *rand.Rand) map[string]func() {
	lasting := func(least time.Duration) { time.Sleep(least + time.Duration(random.Int64N(int64(least)))) }
	moment := func() { lasting(700 * time.Millisecond) }
	kill := func(n *node) { n.kill(); moment(); n.start() }
	freeze := func(n *node, least time.Duration) {
		n.signal(syscall.SIGSTOP)
		lasting(least)
		n.signal(syscall.SIGCONT)
	}
	// busiest is the worker that has most to lose.
	busiest := func() *node {
		const attempts = "bothy_webhook_attempts_total"
		before := workers[0].metric(attempts) - workers[1].metric(attempts)
		time.Sleep(200 * time.Millisecond)
		if workers[0].metric(attempts)-workers[1].metric(attempts) > before {
			return workers[0]
		}
		return workers[1]
	}
	faults := map[string]func(){
		"kill an api node":   func() { kill(l.apis[random.IntN(2)]) },
		"kill a worker":      func() { kill(busiest()) },
		"freeze an api node": func() { freeze(l.apis[random.IntN(2)], lease) },
		"freeze a worker":    func() { freeze(busiest(), lease+time.Second) },
		"crash PostgreSQL":   l.db.crash,
		"cut connections": func() {
			for range 10 {
				for _, n := range slices.Concat(l.apis, workers) {
					n.link.cut()
				}
				lasting(70 * time.Millisecond)
			}
		},
		"end sessions": func() {
			l.db.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()")
		},
		"fill the write-ahead log": func() { l.db.whileFull(l.db.fillLog, moment) },
		"flap receivers":           func() { r.flapping.Store(true); lasting(lease); r.flapping.Store(false) },
	}
	if l.db.ownDisk {
		faults["fill the disk"] = func() { l.db.whileFull(l.db.fillDisk, moment) }
	}
	return faults
}

// checkMessages holds the database to what the senders were told.
func checkMessages(t *testing.T, l *load) {
	type place struct {
		message string
		at      int
	}
	stored := map[string]place{}
	for at, row := range must(rows[string](l.db, "SELECT split_part(content_md, ' ', 1) || ' ' || id FROM messages WHERE origin = 'app' ORDER BY thread_seq")) {
		label, message, _ := strings.Cut(row, " ")
		if _, twice := stored[label]; twice {
			t.Errorf("%s is stored twice", label)
		}
		stored[label] = place{message, at}
	}
	for _, promises := range l.acked {
		last := -1
		for _, p := range promises {
			switch found := stored[p.label]; {
			case found.message != p.message || p.message == "":
				t.Errorf("%s was acknowledged as %q, and is stored as %q", p.label, p.message, found.message)
			case found.at < last:
				t.Errorf("%s is stored before an earlier post of its sender", p.label)
			default:
				last = found.at
			}
		}
	}
	const unmatched = `messages m FULL JOIN (SELECT message_id, count(*) AS n FROM events WHERE type = 'message.created' GROUP BY 1) e
		ON e.message_id = m.id WHERE m.id IS NULL OR e.n IS DISTINCT FROM 1`
	if n := l.db.count(unmatched); n > 0 {
		t.Errorf("%d messages do not have exactly one event", n)
	}
	t.Logf("%d posts stored, %d of them without an acknowledgement", len(stored), len(stored)-l.outcomes.get(acknowledged))
}

// checkEvents holds the stream and the receivers to the log.
func checkEvents(t *testing.T, l *load, r *receivers) {
	all := must(rows[string](l.db, "SELECT id::text FROM events ORDER BY seq"))
	servertest.Eventually(t, "the stream to catch up", func() bool { return len(l.followed()) >= len(all) })
	if !slices.Equal(l.followed()[:len(all)], all) {
		t.Error("the stream has skipped, repeated or reordered events")
	}

	want := must(rows[string](l.db, "SELECT id::text FROM events WHERE type = 'message.created' ORDER BY seq"))
	for _, event := range want {
		servertest.Eventually(t, "every receiver to accept "+event, func() bool { return r.allHave(event) })
	}
	first, seen, requests := map[string][]string{}, map[string]bool{}, r.Requests()
	for _, got := range requests {
		if id := got.Header.Get("Webhook-Id"); !seen[got.Path+id] {
			seen[got.Path+id], first[got.Path] = true, append(first[got.Path], id)
		}
	}
	for _, path := range subscribers {
		if len(first[path]) < len(want) || !slices.Equal(first[path][:len(want)], want) {
			t.Errorf("the first arrivals at %s are not the events in their order", path)
		}
	}
	t.Logf("%d events streamed; %d first arrivals at %d subscriptions, %d repeats", len(all), len(seen), len(subscribers), len(requests)-len(seen))
}
