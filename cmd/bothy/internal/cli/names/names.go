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

// Kind is a sort of thing that has names. Its value is what errors call it.
type Kind string

// The kinds.
const (
	Space        Kind = "space"
	Channel      Kind = "channel"
	Place        Kind = "space or channel"
	Thread       Kind = "channel or thread"
	Principal    Kind = "user, app or agent"
	User         Kind = "user"
	App          Kind = "app"
	Agent        Kind = "agent"
	Webhook      Kind = "webhook"
	Subscription Kind = "subscription"
	Token        Kind = "token"
	Grant        Kind = "grant"
)

// ByField says what the id in a field of the API stands for.
var ByField = map[protoreflect.Name]Kind{
	"space_id": Space, "target_id": Place, "thread_id": Thread,
	"channel_id": Channel, "channel_ids": Channel, "target_channel_id": Channel, "notify_channel_id": Channel,
	"principal_id": Principal, "subject_id": Principal, "actor_id": Principal, "created_by": Principal, "installed_by": Principal,
	"user_id": User, "app_id": App, "agent_id": Agent, "operator_id": Agent,
	"webhook_id": Webhook, "subscription_id": Subscription, "token_id": Token, "grant_id": Grant,
}

// Entry is one thing that can be named.
type Entry struct {
	ID string
	// Names holds what it may be called, the fullest name first.
	Names []string
	// retired gives way to a live thing of the same name.
	retired bool
}

// Directory looks names up, and asks the server for each list only once.
type Directory struct {
	API *remote.Client

	lists map[query][]Entry
}

// query narrows a list that could be long to what a name can mean.
type query struct {
	kind Kind
	name string
}

// All returns everything of a kind that the caller can see.
func (d *Directory) All(ctx context.Context, kind Kind) ([]Entry, error) {
	return d.near(ctx, kind, "")
}

// near is [Directory.All], but may leave out what neither is called name nor begins with it.
func (d *Directory) near(ctx context.Context, kind Kind, name string) ([]Entry, error) {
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

// IsID reports whether text is an id and so no name.
func IsID(text string) bool { return len(text) == 36 && !ids.Of(text).IsZero() }

// Resolve returns the id of the one thing that is called name, in upper or lower case.
func (d *Directory) Resolve(ctx context.Context, kind Kind, name string) (string, error) {
	name = strings.TrimSpace(name)
	if IsID(name) && kind != Thread { // For a thread, the id of a channel stands for its main thread.
		return strings.ToLower(name), nil
	}
	entries, err := d.near(ctx, kind, name)
	if err != nil {
		return "", err
	}
	found := keep(entries, func(e Entry) bool { return e.isCalled(name) })
	if live := keep(found, func(e Entry) bool { return !e.retired }); len(live) > 0 {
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
		return strings.EqualFold(own, name) || strings.EqualFold(own, unadorned(name))
	})
}

// unadorned drops the marks that people put before channels and handles.
func unadorned(name string) string {
	return strings.Replace(strings.TrimLeft(name, "#@"), "/#", "/", 1)
}

func keep(entries []Entry, wanted func(Entry) bool) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !wanted(e) })
}

func listing(entries []Entry) string {
	const most = 20
	var b strings.Builder
	for _, e := range entries[:min(len(entries), most)] {
		fmt.Fprintf(&b, "\n  %-36s  %s", e.ID, markdown.OneLine(e.Names[0]))
	}
	if len(entries) > most {
		fmt.Fprintf(&b, "\n  and %d more", len(entries)-most)
	}
	return b.String()
}

// Name returns the name for the id in a field, or "" if there is none that one request can tell.
func (d *Directory) Name(ctx context.Context, field protoreflect.Name, id string) string {
	kind := ByField[field]
	switch kind {
	case Space, Channel, Place, Principal:
	case User, App, Agent:
		kind = Principal
	default:
		return ""
	}
	entries, err := d.All(ctx, kind)
	if err != nil { // An id will do, and the server need not refuse once per row.
		d.lists[query{kind: kind}] = nil
	}
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return entries[i].Names[0]
	}
	return ""
}

// Complete returns, for each thing, its shortest name that begins with prefix and means nothing else.
func (d *Directory) Complete(ctx context.Context, kind Kind, prefix string) []string {
	entries, _ := d.near(ctx, kind, prefix) // A shell has no place for an error.
	entries = keep(entries, func(e Entry) bool { return !e.retired })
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
