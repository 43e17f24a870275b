package console

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pb "example.com/bothy/gen/bothy/v1"
)

// historySize is how many messages are loaded at a time.
const historySize = 50

// history is a contiguous range of a thread's messages, oldest first.
type history struct {
	Thread   string
	Messages []*pb.Message
	// Older is the URL of the preceding range, if there is one.
	Older string
	// Newer is the thread_seq around which the following range lies, or zero if this one reaches the end.
	Newer int64
}

// History returns the newest messages of a thread, or those "before" or "around" the thread_seq in the query.
func (r *request) History(thread string) (history, error) {
	h := history{Thread: thread}
	in := &pb.ListMessagesRequest{ThreadId: thread, Limit: new(int32(historySize))}
	if before := r.number("before"); before > 0 {
		in.BeforeSeq = &before
	} else if around := r.number("around"); around > 0 {
		t, err := r.Thread(thread)
		if err != nil {
			return h, err
		}
		if around <= t.GetLastSeq()-historySize/2 {
			h.Newer = around + historySize/2
			in.BeforeSeq = &h.Newer
		}
	}
	response, err := r.api.ListMessages(r.ctx, in)
	h.Messages = response.GetItems()
	slices.Reverse(h.Messages)
	if response.GetNextCursor() != "" && len(h.Messages) > 0 {
		h.Older = fmt.Sprintf("/threads/%s/history?before=%d", thread, h.Messages[0].GetThreadSeq())
	}
	return h, err
}

func (r *request) number(param string) int64 {
	n, _ := strconv.ParseInt(r.Param(param), 10, 64) // A missing or malformed value counts as zero.
	return n
}

// findMessage serves the permanent link to a message, which stays valid when its thread moves.
func (r *request) findMessage() error {
	if err := r.authenticate(); err != nil {
		return err
	}
	m, err := r.Message(r.ID)
	if err != nil {
		return err
	}
	c, err := r.Channel(m.GetChannelId())
	if err != nil {
		return err
	}
	page := "/threads/" + m.GetThreadId()
	if c.GetMainThreadId() == m.GetThreadId() {
		page = "/channels/" + c.GetId()
	}
	return r.redirect(fmt.Sprintf("%s?around=%d#m-%s", page, m.GetThreadSeq(), m.GetId()))
}

// Parent returns the message that a thread was started from, or nil if there is none or it was deleted.
func (r *request) Parent(t *pb.Thread) *pb.Message {
	if t.ParentMessageId == nil {
		return nil
	}
	m, _ := r.Message(t.GetParentMessageId()) // The thread is worth showing without it.
	return m
}

func canWrite(c *pb.Channel) bool {
	view := c.GetView()
	return c.ArchivedAt == nil && view.GetLevel() != "read" && (!c.GetReadOnly() || view.GetManage())
}

var leadingWord = regexp.MustCompile(`^\*\*([A-Z]{2,12})\*\*`)

// alertTone returns the tone of the bold state word that begins a message. It ignores messages from people,
// so that nobody can fake an alert by typing one.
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

// tone returns the CSS class that colours a state.
func tone(state string) string {
	for name, states := range tones {
		if slices.Contains(states, strings.ToLower(state)) {
			return name
		}
	}
	return ""
}

// threadTitle also names a thread without a title: a main one, or one whose title was deleted with its message.
func threadTitle(t *pb.Thread) string {
	if t.GetKind() == "main" {
		return "Main thread"
	}
	return cmp.Or(t.GetTitle(), "Untitled thread")
}
