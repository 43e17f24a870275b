package console

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pb "example.com/bothy/gen/bothy/v1"
)

// historySize is how many messages come at a time.
const historySize = 50

// history is a run of a thread's messages, oldest first.
type history struct {
	Thread   string
	Messages []*pb.Message
	// Older is the address of the run before.
	Older string
	// Newer is set if the run stops short of the present. It is the place around which the next one lies.
	Newer int64
}

// History returns the newest messages of a thread, or those that the query places: "before" or "around"
// a thread_seq.
func (v *visit) History(thread string) (history, error) {
	h := history{Thread: thread}
	request := &pb.ListMessagesRequest{ThreadId: thread, Limit: new(int32(historySize))}
	if before := v.number("before"); before > 0 {
		request.BeforeSeq = &before
	} else if around := v.number("around"); around > 0 {
		t, err := v.Thread(thread)
		if err != nil {
			return h, err
		}
		if around <= t.GetLastSeq()-historySize/2 {
			h.Newer = around + historySize/2
			request.BeforeSeq = &h.Newer
		}
	}
	response, err := v.api.ListMessages(v.ctx, request)
	h.Messages = response.GetItems()
	slices.Reverse(h.Messages)
	if response.GetNextCursor() != "" && len(h.Messages) > 0 {
		h.Older = fmt.Sprintf("/threads/%s/history?before=%d", thread, h.Messages[0].GetThreadSeq())
	}
	return h, err
}

func (v *visit) number(param string) int64 {
	n, _ := strconv.ParseInt(v.Param(param), 10, 64) // What is no number asks for nothing.
	return n
}

// findMessage is the link to a message. It holds wherever the thread has moved.
func (v *visit) findMessage() error {
	if err := v.identify(); err != nil {
		return err
	}
	m, err := v.Message(v.ID)
	if err != nil {
		return err
	}
	c, err := v.Channel(m.GetChannelId())
	if err != nil {
		return err
	}
	page := "/threads/" + m.GetThreadId()
	if c.GetMainThreadId() == m.GetThreadId() {
		page = "/channels/" + c.GetId()
	}
	return v.redirect(fmt.Sprintf("%s?around=%d#m-%s", page, m.GetThreadSeq(), m.GetId()))
}

// Parent returns the message that a thread grew from, unless there is none or it has been deleted.
func (v *visit) Parent(t *pb.Thread) *pb.Message {
	if t.ParentMessageId == nil {
		return nil
	}
	m, _ := v.Message(t.GetParentMessageId()) // The thread is worth showing without it.
	return m
}

func canWrite(c *pb.Channel) bool {
	view := c.GetView()
	return c.ArchivedAt == nil && view.GetLevel() != "read" && (!c.GetReadOnly() || view.GetManage())
}

var leadingWord = regexp.MustCompile(`^\*\*([A-Z]{2,12})\*\*`)

// alertTone is the tone of the state that a machine's message begins with. People cannot raise an alert
// by typing one.
func alertTone(m *pb.Message) string {
	word := leadingWord.FindStringSubmatch(m.GetContentMd())
	if word == nil || m.GetOrigin() == "human" {
		return ""
	}
	return tone(word[1])
}

var tones = map[string][]string{
	"good": {"resolved", "back", "up", "recovered", "ok", "active", "succeeded", "completed", "allow"},
	"warn": {"update", "pending", "paused", "suspended", "maintenance", "queued", "running", "retiring", "next"},
	"bad":  {"firing", "silent", "down", "failing", "failed", "dead", "disabled", "uninstalled", "revoked", "deny"},
}

// tone gives a state its colour.
func tone(state string) string {
	for name, states := range tones {
		if slices.Contains(states, strings.ToLower(state)) {
			return name
		}
	}
	return ""
}
