package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/postgres"
)

// The bare server shows what a figure owes to the machine, net/http and pgx. It stores a post's rows with
// Bothy's statements and passes the text on to its streams. It parses nothing, checks nothing, logs nothing
// and groups no commits. It is this program again, in a process of its own.

// bareVariable holds the [bareSettings] of that process, as JSON.
const bareVariable = "BENCH_BARE_SERVER"

type bareSettings struct {
	DatabaseURL                    string
	Author, Space, Channel, Thread ids.ID
}

// withBare runs sample while a bare server listens on the node's database.
func (n *node) withBare(sample func(transport) float64) float64 {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	socket := must(listener.File())

	settings := bareSettings{
		n.databaseURL(), ids.Of(n.plain.app), ids.Of(n.alerts.GetSpaceId()), ids.Of(n.alerts.GetId()), ids.Of(n.alerts.GetMainThreadId()),
	}
	server := exec.Command(must(os.Executable()))
	server.Env = append(os.Environ(), bareVariable+"="+string(must(json.Marshal(settings))))
	server.ExtraFiles, server.Stderr = []*os.File{socket}, os.Stderr
	check(errors.Join(server.Start(), socket.Close(), listener.Close()))
	defer func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}()
	return sample(transport{open: func(_ *node, dial dialer) client { return newHTTPConn(dial(listener.Addr().String())) }})
}

type bareServer struct {
	bareSettings
	db     *postgres.DB
	newest atomic.Pointer[bareEvent]
}

// bareEvent is a link in the list that the streams follow. Its fields are set once posted is closed.
type bareEvent struct {
	posted chan struct{}
	data   []byte
	next   *bareEvent
}

func serveBare(settings string) {
	s := &bareServer{}
	check(json.Unmarshal([]byte(settings), &s.bareSettings))
	url := secret.Text(s.DatabaseURL)
	s.db = must(postgres.Open(context.Background(), postgres.Options{URL: url, DirectURL: url, MaxConnections: 1}))
	s.newest.Store(&bareEvent{posted: make(chan struct{})})
	mux := http.NewServeMux()
	mux.HandleFunc("POST /", s.post)
	mux.HandleFunc("GET /", s.stream)
	const firstExtraFile = 3
	log.Fatal(http.Serve(must(net.FileListener(os.NewFile(firstExtraFile, "listener"))), mux))
}

func (s *bareServer) post(_ http.ResponseWriter, r *http.Request) {
	ctx, text, id, now := context.Background(), must(io.ReadAll(r.Body)), ids.New(), time.Now()
	check(postgres.Pipeline(ctx, s.db.Pool, func(q *db.Queries) error {
		check(q.LockLog(ctx, 0))
		check(q.AppendEvent(ctx, db.AppendEventParams{
			ID: ids.New(), OccurredAt: now, Type: string(eventtype.MessageCreated), ActorID: s.Author,
			SpaceID: s.Space, ChannelID: s.Channel, ThreadID: s.Thread, MessageID: id, MessageVersion: 1,
		}))
		_, err := q.InsertMessage(ctx, db.InsertMessageParams{
			ID: id, ThreadID: s.Thread, AuthorID: s.Author, Origin: db.MessageOriginApp, ContentMD: string(text), CreatedAt: now,
		})
		return err
	}))
	next := &bareEvent{posted: make(chan struct{})}
	e := s.newest.Swap(next)
	e.data, e.next = fmt.Appendf(nil, "data: %s\n\n", text), next
	close(e.posted)
}

func (s *bareServer) stream(w http.ResponseWriter, _ *http.Request) {
	for e, data := s.newest.Load(), []byte("id: 0\n\n"); ; e, data = e.next, e.data {
		if _, err := w.Write(data); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		<-e.posted
	}
}
