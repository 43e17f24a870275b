package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/protobuf/encoding/protojson"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
	"example.com/bothy/server/servertest"
)

// patience ends a stream that would otherwise leave its test waiting for ever.
const patience = 2 * time.Minute

// stream is an open stream of events. It reads from the network only when a test asks for an event.
type stream struct {
	t testing.TB
	// next returns an event, or why the stream has ended.
	next func() (*bothyv1.Event, *fault.Error)
}

// transports opens a stream with the parameters in a query, and returns once the server has taken its place.
var transports = map[string]func(c *client, query string) stream{
	"gRPC":               watchGRPC,
	"server-sent events": func(c *client, query string) stream { return watchSSE(c, query, "") },
}

func watchGRPC(c *client, query string) stream {
	t := c.Node.T
	t.Helper()
	ctx, cancel := context.WithTimeout(servertest.WithToken(t.Context(), c.Token), patience)
	t.Cleanup(cancel)
	request := &bothyv1.WatchEventsRequest{}
	values, _ := url.ParseQuery(query)
	if err := runtime.PopulateQueryParameters(request, values, utilities.NewDoubleArray(nil)); err != nil {
		t.Fatal(err)
	}
	batches, err := bothyv1.NewEventServiceClient(c.Node.Dial(c.Node.Addrs.GRPC)).WatchEvents(ctx, request)
	var batch *bothyv1.WatchEventsResponse
	if err == nil {
		batch, err = batches.Recv()
	}
	return stream{t, func() (*bothyv1.Event, *fault.Error) {
		for err == nil && len(batch.GetItems()) == 0 {
			batch, err = batches.Recv()
		}
		if err != nil {
			return nil, rpcerr.Decode(err)
		}
		event := batch.Items[0]
		batch.Items = batch.Items[1:]
		return event, nil
	}}
}

func watchSSE(c *client, query, lastEventID string) stream {
	t := c.Node.T
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Node.Addrs.HTTP+"/api/v1/events/stream?"+query, nil)
	request.Header = http.Header{"Authorization": {"Bearer " + c.Token}, "Last-Event-Id": {lastEventID}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewReader(response.Body)
	return stream{t, func() (*bothyv1.Event, *fault.Error) {
		fields := map[string]string{}
		for fields["data"] == "" {
			line, err := lines.ReadString('\n')
			if err != nil {
				return nil, fault.From(err)
			}
			if response.Header.Get("Content-Type") != "text/event-stream" {
				line = "data: " + line
				fields["event"] = "error"
			}
			name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			fields[name] = value
		}
		if fields["event"] == "error" {
			problem := &fault.Error{}
			if err := json.Unmarshal([]byte(fields["data"]), problem); err != nil {
				t.Fatal(err)
			}
			return nil, problem
		}
		event := &bothyv1.Event{}
		if err := protojson.Unmarshal([]byte(fields["data"]), event); err != nil || fields["id"] != strconv.FormatInt(event.GetSeq(), 10) {
			t.Fatalf("a bad event: %v: %v", fields, err)
		}
		return event, nil
	}}
}

func (s stream) event() *bothyv1.Event {
	s.t.Helper()
	event, end := s.next()
	if end != nil {
		s.t.Fatalf("the stream ended: %v", end)
	}
	return event
}

// until returns the next event of a type.
func (s stream) until(eventType string) *bothyv1.Event {
	s.t.Helper()
	for {
		if event := s.event(); event.GetType() == eventType {
			return event
		}
	}
}

// texts returns the text in each of the next events about a message.
func (s stream) texts(count int) (list []string) {
	s.t.Helper()
	for len(list) < count {
		if message := s.event().GetPayload().GetMessage(); message != nil {
			list = append(list, message.GetContentMd())
		}
	}
	return list
}

// wantEnd fails unless the stream ends with code, before any further event.
func (s stream) wantEnd(what string, code fault.Code) {
	s.t.Helper()
	if event, end := s.next(); end == nil || end.Code != code {
		s.t.Errorf("%s: got the event %v and the end %v, want %s", what, event, end, code)
	}
}
