//go:build extended

package chaostest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault/rpcerr"
	"example.com/bothy/server/servertest"
)

// The outcomes of a post. Any other is a failure.
const (
	acknowledged = "acknowledged"
	refused      = "refused with 503"
	cutOff       = "cut off by a kill"
)

const senders = 9

// load is steady posting through the api nodes, and a reader of their streams.
type load struct {
	*cluster
	apis     []*node
	web      *http.Client
	outcomes tally

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
	// acked holds, for each sender in order, the label and the message id of what it was promised.
	acked    [senders][]promise
	streamed []string
}

type promise struct{ label, message string }

// start runs the senders. A third post over gRPC, a third over REST, and a third over REST with a key, again
// and again until they are answered. Only those may safely try again.
func (l *load) start(seed uint64) (stop func()) {
	l.web, l.conns = friend.http(l.t), map[string]*grpc.ClientConn{}
	var next [senders]int
	var random [senders]*rand.Rand
	for i := range random {
		random[i] = rand.New(rand.NewPCG(seed, uint64(i)))
	}
	return repeat(l.t, senders, func(i int) {
		label := fmt.Sprintf("post-%d-%d", i, next[i])
		text := label + " " + strings.Repeat("a", []int{200, 60 << 10}[next[i]%100/99])
		message, outcome := l.post(l.apis[random[i].IntN(len(l.apis))], i%3, label, text)
		l.outcomes.add(outcome)
		if outcome == acknowledged {
			l.acked[i] = append(l.acked[i], promise{label, message})
		}
		if outcome == acknowledged || i%3 != keyed {
			next[i]++
		}
		time.Sleep(30 * time.Millisecond)
	})
}

const (
	overGRPC = iota
	plain
	keyed
)

func (l *load) post(n *node, how int, label, text string) (message, outcome string) {
	life, addrs := n.life.Load(), n.addrs()
	broken := func(err error) string {
		if life%2 == 0 || n.life.Load() != life {
			return cutOff
		}
		return "a live node gave no answer: " + err.Error()
	}
	body := fmt.Sprintf(`{"content_md": %q}`, text)
	if how == overGRPC {
		ctx, cancel := context.WithTimeout(context.Background(), hang)
		defer cancel()
		result, err := bothyv1.NewHookServiceClient(l.conn(addrs.GRPC)).PostIncomingWebhook(ctx, l.hook.request([]byte(body)))
		switch s := status.Convert(err); {
		case err == nil:
			return result.GetMessageId(), acknowledged
		case len(s.Details()) == 0:
			return "", broken(err)
		case s.Code() == codes.Unavailable && rpcerr.Decode(err).RetryAfter > 0:
			return "", refused
		}
		return "", err.Error()
	}

	var header []string
	if how == keyed {
		header = []string{"Idempotency-Key", label}
	}
	switch response, answer, err := call(l.web, http.MethodPost, addrs.HTTP, l.hook.path(), body, header...); {
	case err != nil:
		return "", broken(err)
	case response.StatusCode == http.StatusCreated, response.StatusCode == http.StatusOK && how == keyed:
		return gjson.Get(answer, "message_id").Str, acknowledged
	case response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != "":
		return "", refused
	default:
		return "", response.Status + " " + gjson.Get(answer, "detail").Str
	}
}

func (l *load) conn(addr string) *grpc.ClientConn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns[addr] == nil {
		l.conns[addr] = friend.grpc(l.t, addr)
	}
	return l.conns[addr]
}

// follow reads the log from the start, and resumes on the other node whenever its stream ends.
func (l *load) follow(t *testing.T) {
	var after int64
	turn := 0
	repeat(t, 1, func(int) {
		turn++
		events := bothyv1.NewEventServiceClient(l.conn(l.apis[turn%len(l.apis)].addrs().GRPC))
		stream, err := events.WatchEvents(servertest.WithToken(t.Context(), l.owner.Token), &bothyv1.WatchEventsRequest{After: new(after)})
		for err == nil {
			var batch *bothyv1.WatchEventsResponse
			if batch, err = stream.Recv(); err == nil {
				l.mu.Lock()
				for _, event := range batch.GetItems() {
					l.streamed = append(l.streamed, event.GetId())
				}
				l.mu.Unlock()
				after = batch.GetSeq()
			}
		}
		time.Sleep(50 * time.Millisecond)
	})
}

func (l *load) followed() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.streamed
}
