package console

import (
	"encoding/json"
	"fmt"
	"html/template"
	"slices"

	"example.com/bothy/gateway"
	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
)

var errClientGone = fault.Busy("The client has disconnected.", nil)

// batch is one server-sent event.
type batch struct {
	// Seq is where to resume.
	Seq     int64    `json:"seq"`
	Changes []change `json:"changes,omitempty"`
	// End is set on the last batch, and says why the stream ends.
	End fault.Code `json:"end,omitempty"`
}

// change is the part of an event that a page needs.
type change struct {
	Seq     int64  `json:"seq"`
	Type    string `json:"type"`
	Channel string `json:"channel"`
	Thread  string `json:"thread,omitempty"`
	// Message is the id of the message that changed, that a thread started from, or that a run is about.
	Message   string `json:"message,omitempty"`
	ThreadSeq int64  `json:"threadSeq,omitempty"`
	Author    string `json:"author,omitempty"`
	// HTML is the rendered message or run state. Messages are rendered only for channels that a tab shows.
	HTML template.HTML `json:"html,omitempty"`
}

// newestSeq returns the event log's position, which the empty first batch of a stream carries.
func (r *request) newestSeq() (int64, error) {
	for first, err := range r.Core.WatchEvents(newCall(r.ctx), &pb.WatchEventsRequest{}) {
		if err != nil {
			return 0, rpcerr.Decode(err)
		}
		return first.GetSeq(), nil
	}
	return 0, errClientGone
}

// live streams the changes after the query's "after". It renders from the events without further calls, so a
// busy channel uses no more of the user's rate limit than a quiet one.
func (r *request) live() error {
	err := r.authenticate()
	out := gateway.StartEventStream(r.w)
	send := func(b batch) error {
		data, _ := json.Marshal(b) // Strings and numbers cannot fail to marshal.
		if out.Write(fmt.Appendf(nil, "data: %s\n\n", data)) != nil {
			return errClientGone
		}
		return nil
	}
	if err == nil {
		err = r.streamChanges(send)
	}
	_ = send(batch{End: r.faultOf(err).Code})
	return nil
}

// streamChanges sends batches until the stream ends, and always returns the reason.
func (r *request) streamChanges(send func(batch) error) error {
	shown := r.req.URL.Query()["channel"]
	for events, err := range r.Core.WatchEvents(newCall(r.ctx), &pb.WatchEventsRequest{After: new(r.number("after"))}) {
		if err != nil {
			return rpcerr.Decode(err)
		}
		b := batch{Seq: events.GetSeq()}
		for _, e := range events.GetItems() {
			c, err := r.changeOf(e, slices.Contains(shown, e.GetScope().GetChannelId()))
			if err != nil {
				return err
			}
			b.Changes = append(b.Changes, c)
		}
		if err := send(b); err != nil {
			return err
		}
	}
	return errClientGone
}

func (r *request) changeOf(e *pb.Event, shown bool) (c change, err error) {
	c = change{Seq: e.GetSeq(), Type: e.GetType(), Channel: e.GetScope().GetChannelId(), Thread: e.GetScope().GetThreadId()}
	switch p := e.GetPayload(); {
	case p.GetRun() != nil:
		c.Message = p.GetRun().GetMessageId()
		c.HTML, err = render("run", p.GetRun().GetState())
	case p.GetThread() != nil:
		c.Message = p.GetThread().GetParentMessageId()
	case p.GetMessage() != nil:
		m := p.GetMessage()
		c.Message, c.ThreadSeq, c.Author = m.GetId(), m.GetThreadSeq(), m.GetAuthor().GetId()
		if shown && m.DeletedAt == nil && m.GetContentMd() != "" {
			c.HTML, err = render("message", r.With(m))
		}
	}
	return c, err
}
