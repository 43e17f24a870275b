// Package format turns the request of an incoming webhook into a message.
//
// It is pure: no clock, network or database. [Parser.Parse] recognises the format of each request,
// and every format but the native one writes through package markdown, so values that are not Markdown
// in their source stay text and what is too long is shortened instead of refused. What a sender wrote
// as Markdown is trusted no more than a native post: whoever shows it must check its links and images.
package format

import (
	"net/http"
	"time"

	"github.com/google/uuid"

	"example.com/bothy/server/base/fault"
)

// Name identifies a format, as in webhook_in.formats_enabled.
type Name string

// The formats, in the order in which they are tried.
const (
	Template     Name = "template"
	Gitea        Name = "gitea"
	GitHub       Name = "github"
	GitLab       Name = "gitlab"
	Grafana      Name = "grafana"
	Alertmanager Name = "alertmanager"
	Native       Name = "native"
	Slack        Name = "slack"
	Discord      Name = "discord"
	Text         Name = "text"
)

// Names lists every format in the order in which they are tried.
func Names() []Name {
	return []Name{Template, Gitea, GitHub, GitLab, Grafana, Alertmanager, Native, Slack, Discord, Text}
}

// The field codes that only formats give.
const (
	// Mixed marks a native member in an Alertmanager notification.
	Mixed fault.FieldCode = "format_mixed"
	// Disabled marks a body whose format is switched off.
	Disabled fault.FieldCode = "format_disabled"
	// TemplateFailed marks a body on which the webhook's template fails.
	TemplateFailed fault.FieldCode = "template_failed"
)

// Request is what a sender posted.
type Request struct {
	Body   []byte
	Header http.Header
}

// Message is what a request asks to have posted.
type Message struct {
	Format Name
	// Content is Markdown: valid UTF-8 without NUL, not blank, within message.max_content_bytes.
	Content string
	// Title asks for a new thread. Only native posts and templates give one.
	Title string
	// ThreadID and ClientMsgID are uuid.Nil when absent.
	ThreadID, ClientMsgID uuid.UUID
	// Key names the message to update in place.
	Key string
	// Group is set for the notifications of Alertmanager and Grafana.
	Group *Group
	// DeliveryID is the sender's own id for this delivery, which its retries repeat.
	DeliveryID string
	// Ignored says why the event is not shown. Content is empty if it is set.
	Ignored string
}

// Group is the alert group that a notification is about.
type Group struct {
	// Key is the same for every notification of one group to one receiver.
	Key string
	// State is a short hash that changes when the alerts, their statuses or the count of those that the
	// sender cut do. Values, annotations, links and the order of the alerts do not count.
	State string
	// Title is a valid thread title.
	Title string
	// Resolved is true once no alert of the group fires.
	Resolved bool
	// Since is when the oldest alert of the notification began, or zero if that is not known.
	Since time.Time
}

// Answer is an HTTP answer that a sender counts as delivered.
type Answer struct {
	Status int
	// Text, if set, is the whole body, as text/plain.
	Text string
}

// Success is the answer to the first delivery of m. wait is Discord's query parameter.
func (m Message) Success(wait bool) Answer {
	switch {
	case m.Ignored != "", m.Format == Discord && !wait:
		return Answer{Status: http.StatusNoContent}
	case m.Format == Discord:
		return Answer{Status: http.StatusOK}
	case m.Format == Slack:
		// Given anything else, Alertmanager repeats the firing message and never sends the resolved one.
		return Answer{Status: http.StatusOK, Text: "ok"}
	}
	return Answer{Status: http.StatusCreated}
}
