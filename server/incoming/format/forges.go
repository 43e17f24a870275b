package format

import (
	"cmp"
	"fmt"
	"net/http"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/forge"
	"example.com/bothy/server/incoming/format/loose"
)

type forgeFormat struct {
	name Name
	// eventHeaders are in canonical form.
	eventHeaders []string
	read         func(event string, body loose.Value) forge.Event
}

// forges has Gitea first, because it sends GitHub's header too.
var forges = []forgeFormat{
	{Gitea, []string{"X-Forgejo-Event", "X-Gitea-Event", "X-Gogs-Event"}, forge.Gitea},
	{GitHub, []string{"X-Github-Event"}, forge.GitHub},
	{GitLab, []string{"X-Gitlab-Event"}, forge.GitLab},
}

// forgeOf gives the forge that sent a request and its name for the event, which is empty for any
// other sender.
func forgeOf(header http.Header) (f forgeFormat, event string) {
	for _, f := range forges {
		if event := firstHeader(header, f.eventHeaders); event != "" {
			return f, event
		}
	}
	return forgeFormat{}, ""
}

// forgeEvent never refuses an event for its kind: GitLab pauses a hook that keeps failing.
func (p Parser) forgeEvent(root loose.Value, header http.Header) (Message, error) {
	if root.Kind() != loose.Object {
		return Message{}, fault.At("", fault.InvalidType, "Send the event as a JSON object, or as the form field payload.")
	}
	f, kind := forgeOf(header)
	if event := f.read(kind, root); event.Shown() {
		return Message{Content: event.Render(p.MaxContentBytes)}, nil
	}
	action := cmp.Or(root.Text("action"), root.Text("object_attributes", "action"), root.Text("object_attributes", "status"))
	return Message{Ignored: fmt.Sprintf("The event %s is not shown.", markdown.Join(": ", quotable(kind), quotable(action)))}, nil
}
