package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
)

// streamWriteTimeout disconnects a client that has stopped reading.
const streamWriteTimeout = 30 * time.Second

// serveEvents serves WatchEvents as server-sent events.
func (g *Gateway) serveEvents(w http.ResponseWriter, r *http.Request, _ map[string]string) {
	query := r.URL.Query()
	if last := call.From(r.Context()).Header.Get("Last-Event-Id"); last != "" {
		query.Set("after", last)
	}
	request := &bothyv1.WatchEventsRequest{}
	if err := runtime.PopulateQueryParameters(request, query, utilities.NewDoubleArray(nil)); err != nil {
		writeProblem(w, r, fault.New(fault.ValidationFailed, err.Error()))
		return
	}

	var events *EventStream
	for batch, err := range g.Core.WatchEvents(r.Context(), request) {
		switch {
		case err == nil:
			if events == nil {
				events = StartEventStream(w)
			}
			if events.Write(g.encode(batch)) != nil {
				return
			}
		case events == nil:
			writeProblem(w, r, rpcerr.Decode(err))
		default:
			reason, _ := json.Marshal(problemOf(r, rpcerr.Decode(err)))
			_ = events.Write(fmt.Appendf(nil, "event: error\ndata: %s\n\n", reason))
		}
	}
}

func (g *Gateway) encode(batch *bothyv1.WatchEventsResponse) []byte {
	if len(batch.GetItems()) == 0 { // An empty batch is not shared, and would evict one that is.
		return encodeBatch(batch)
	}
	return g.encoded.Get(batch, func() []byte { return encodeBatch(batch) })
}

func encodeBatch(batch *bothyv1.WatchEventsResponse) []byte {
	var out bytes.Buffer
	var last int64 = -1
	for _, event := range batch.GetItems() {
		data, _ := call.JSON.Marshal(event) // Only invalid UTF-8 could fail, and the database stores none.
		last = event.GetSeq()
		fmt.Fprintf(&out, "id: %d\ndata: %s\n\n", last, data)
	}
	if last != batch.GetSeq() { // A bare id advances Last-Event-ID and doubles as a keep-alive.
		fmt.Fprintf(&out, "id: %d\n\n", batch.GetSeq())
	}
	return out.Bytes()
}

// EventStream is a response of server-sent events.
type EventStream struct {
	w http.ResponseWriter
	// extendedAt is when the write deadline was last extended. Doing that for every write would be costly.
	extendedAt time.Time
}

// StartEventStream sets the headers of a stream.
func StartEventStream(w http.ResponseWriter) *EventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // Turns off buffering in nginx.
	return &EventStream{w: w}
}

// Write sends encoded events and flushes them. It fails if the client has left or stopped reading.
func (s *EventStream) Write(events []byte) error {
	control := http.NewResponseController(s.w)
	if time.Since(s.extendedAt) > time.Second {
		s.extendedAt = time.Now()
		if err := control.SetWriteDeadline(s.extendedAt.Add(streamWriteTimeout)); err != nil {
			return err
		}
	}
	if _, err := s.w.Write(events); err != nil {
		return err
	}
	return control.Flush()
}
