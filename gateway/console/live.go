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

var errReaderGone = fault.Busy("The reader has gone.", nil)

// batch is one server-sent event.
type batch struct {
	// Seq is where to resume.
	Seq     int64    `json:"seq"`
	Changes []change `json:"changes,omitempty"`
	// End is why the stream ends here.
	End fault.Code `json:"end,omitempty"`
}

// change is an event as a page needs it.
type change struct {
	Seq     int64  `json:"seq"`
	Type    string `json:"type"`
	Channel string `json:"channel"`
	Thread  string `json:"thread,omitempty"`
	// Message is the one that changed, that a thread grew from, or that a run is about.
	Message   string `json:"message,omitempty"`
	ThreadSeq int64  `json:"threadSeq,omitempty"`
	Author    string `json:"author,omitempty"`
	// HTML is the message, or the state of its run. Only a channel that some tab shows is rendered.
	HTML template.HTML `json:"html,omitempty"`
}

// newestSeq reads the first batch of a stream, which has no events.
func (v *visit) newestSeq() (int64, error) {
	for first, err := range v.Core.WatchEvents(newCall(v.ctx), &pb.WatchEventsRequest{}) {
		if err != nil {
			return 0, rpcerr.Decode(err)
		}
		return first.GetSeq(), nil
	}
	return 0, errReaderGone
}

// live streams what follows the query's "after". It renders from the events alone, so a busy channel
// draws nothing more on the visitor's rate limit than a quiet one.
func (v *visit) live() error {
	err := v.identify()
	out := gateway.StartEventStream(v.w)
	send := func(b batch) error {
		data, _ := json.Marshal(b) // It holds only strings and numbers.
		if out.Write(fmt.Appendf(nil, "data: %s\n\n", data)) != nil {
			return errReaderGone
		}
		return nil
	}
	if err == nil {
		err = v.relay(send)
	}
	_ = send(batch{End: v.faultOf(err).Code})
	return nil
}

// relay returns why it ended.
func (v *visit) relay(send func(batch) error) error {
	shown := v.r.URL.Query()["channel"]
	for events, err := range v.Core.WatchEvents(newCall(v.ctx), &pb.WatchEventsRequest{After: new(v.number("after"))}) {
		if err != nil {
			return rpcerr.Decode(err)
		}
		b := batch{Seq: events.GetSeq()}
		for _, e := range events.GetItems() {
			c, err := v.changeOf(e, slices.Contains(shown, e.GetScope().GetChannelId()))
			if err != nil {
				return err
			}
			b.Changes = append(b.Changes, c)
		}
		if err := send(b); err != nil {
			return err
		}
	}
	return errReaderGone
}

func (v *visit) changeOf(e *pb.Event, shown bool) (c change, err error) {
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
			c.HTML, err = render("message", v.With(m))
		}
	}
	return c, err
}
