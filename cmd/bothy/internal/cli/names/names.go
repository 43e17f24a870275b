// Package names turns the names that people type into ids, and ids back into names.
package names

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
)

// Kind is a type of resource that has names. Its value is used in error messages.
type Kind string

// The kinds.
const (
	Space          Kind = "space"
	Channel        Kind = "channel"
	SpaceOrChannel Kind = "space or channel"
	Thread         Kind = "channel or thread"
	Principal      Kind = "user, app or agent"
	User           Kind = "user"
	App            Kind = "app"
	Agent          Kind = "agent"
	Webhook        Kind = "webhook"
	Subscription   Kind = "subscription"
	Token          Kind = "token"
	Grant          Kind = "grant"
)

// ByField maps the name of an id field to the kind that it refers to.
var ByField = map[protoreflect.Name]Kind{
	"space_id": Space, "target_id": SpaceOrChannel, "thread_id": Thread,
	"channel_id": Channel, "channel_ids": Channel, "target_channel_id": Channel, "notify_channel_id": Channel,
	"principal_id": Principal, "subject_id": Principal, "actor_id": Principal, "created_by": Principal, "installed_by": Principal,
	"user_id": User, "app_id": App, "agent_id": Agent, "operator_id": Agent,
	"webhook_id": Webhook, "subscription_id": Subscription, "token_id": Token, "grant_id": Grant,
}

// Entry is one resource with its names.
type Entry struct {
	ID string
	// Names holds every name that it answers to, the fully qualified one first.
	Names []string
	// archived entries lose to a live one with the same name.
	archived bool
}

// Directory resolves names. It caches each list that it fetches from the server.
type Directory struct {
	API *remote.Client

	lists map[query][]Entry
}

// query is the cache key of a list. For threads and tokens, which can be many, it includes the name looked up.
type query struct {
	kind Kind
	name string
}

// All returns everything of a kind that the caller can see.
func (d *Directory) All(ctx context.Context, kind Kind) ([]Entry, error) {
	return d.candidates(ctx, kind, "")
}

// candidates is like [Directory.All], but may omit entries that cannot match name or begin with it.
func (d *Directory) candidates(ctx context.Context, kind Kind, name string) ([]Entry, error) {
	if kind != Thread && kind != Token {
		name = ""
	}
	q := query{kind, name}
	if entries, ok := d.lists[q]; ok {
		return entries, nil
	}
	entries, err := d.fetch(ctx, q)
	if d.lists == nil {
		d.lists = map[query][]Entry{}
	}
	if err == nil {
		d.lists[q] = entries
	}
	return entries, err
}

// IsID reports whether text is a UUID rather than a name.
func IsID(text string) bool { return len(text) == 36 && !ids.Of(text).IsZero() }

// Resolve returns the id of the one resource with this name, ignoring case.
func (d *Directory) Resolve(ctx context.Context, kind Kind, name string) (string, error) {
	name = strings.TrimSpace(name)
	if IsID(name) && kind != Thread { // For a thread, the id of a channel stands for its main thread.
		return strings.ToLower(name), nil
	}
	entries, err := d.candidates(ctx, kind, name)
	if err != nil {
		return "", err
	}
	found := filter(entries, func(e Entry) bool { return e.isCalled(name) })
	if live := filter(found, func(e Entry) bool { return !e.archived }); len(live) > 0 {
		found = live
	}
	switch {
	case len(found) > 1:
		return "", fault.New(fault.Conflict, fmt.Sprintf("More than one %s is called %q. Give the id, or the full name if that tells them apart:%s", kind, name, listing(found)))
	case len(found) == 1 && found[0].ID == "":
		return "", fault.New(fault.ValidationFailed, fmt.Sprintf("%q is a forum. Name a thread as FORUM/TITLE, or start one with bothy post --title.", name))
	case len(found) == 1:
		return found[0].ID, nil
	case IsID(name):
		return strings.ToLower(name), nil
	}
	detail := fmt.Sprintf("You can see no %s called %q.", kind, name)
	if len(entries) > 0 {
		detail += " There are:" + listing(entries)
	}
	return "", fault.New(fault.NotFound, detail)
}

func (e Entry) isCalled(name string) bool {
	return slices.ContainsFunc(e.Names, func(own string) bool {
		return strings.EqualFold(own, name) || strings.EqualFold(own, trimSigils(name))
	})
}

// trimSigils drops the # or @ that people put before channels and handles.
func trimSigils(name string) string {
	return strings.Replace(strings.TrimLeft(name, "#@"), "/#", "/", 1)
}

func filter(entries []Entry, wanted func(Entry) bool) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !wanted(e) })
}

func listing(entries []Entry) string {
	const maxLines = 20
	var b strings.Builder
	for _, e := range entries[:min(len(entries), maxLines)] {
		fmt.Fprintf(&b, "\n  %-36s  %s", e.ID, markdown.OneLine(e.Names[0]))
	}
	if len(entries) > maxLines {
		fmt.Fprintf(&b, "\n  and %d more", len(entries)-maxLines)
	}
	return b.String()
}

// Name returns the name for the id in a field, or "" if it is unknown or would take several calls to find.
func (d *Directory) Name(ctx context.Context, field protoreflect.Name, id string) string {
	kind := ByField[field]
	switch kind {
	case Space, Channel, SpaceOrChannel, Principal:
	case User, App, Agent:
		kind = Principal
	default:
		return ""
	}
	entries, err := d.All(ctx, kind)
	if err != nil { // Fall back to ids, and cache the failure so that it is not repeated for each row.
		d.lists[query{kind: kind}] = nil
	}
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return entries[i].Names[0]
	}
	return ""
}

// Complete returns the shortest unambiguous name of each resource that begins with prefix.
func (d *Directory) Complete(ctx context.Context, kind Kind, prefix string) []string {
	entries, _ := d.candidates(ctx, kind, prefix) // Shell completion cannot show an error.
	entries = filter(entries, func(e Entry) bool { return !e.archived })
	uses := map[string]int{}
	for _, e := range entries {
		for _, name := range e.Names {
			uses[strings.ToLower(name)]++
		}
	}
	var offers []string
	for _, e := range entries {
		for _, name := range slices.Backward(e.Names) {
			if lower := strings.ToLower(name); uses[lower] == 1 && !IsID(name) && strings.HasPrefix(lower, strings.ToLower(prefix)) {
				offers = append(offers, markdown.OneLine(name))
				break
			}
		}
	}
	return offers
}
