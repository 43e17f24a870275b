package names

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
)

func (d *Directory) fetch(ctx context.Context, q query) ([]Entry, error) {
	switch q.kind {
	case Space:
		return list(ctx, d, v1.SpaceService_ListSpaces_FullMethodName, &v1.ListSpacesRequest{},
			func(s *v1.Space) Entry { return Entry{ID: s.GetId(), Names: []string{s.GetName()}} })
	case Channel:
		return d.channels(ctx, (*v1.Channel).GetId)
	case SpaceOrChannel:
		spaces, err := d.All(ctx, Space)
		if err != nil {
			return nil, err
		}
		channels, err := d.All(ctx, Channel)
		return slices.Concat(spaces, channels), err
	case Thread:
		return d.threads(ctx, q.name)
	case App:
		return list(ctx, d, v1.AppService_ListApps_FullMethodName, &v1.ListAppsRequest{},
			func(a *v1.App) Entry { return Entry{ID: a.GetId(), Names: distinct(a.GetSlug(), a.GetName())} })
	case Webhook:
		return d.collect(ctx, Channel, func(channel Entry) ([]Entry, error) {
			return list(ctx, d, v1.IncomingWebhookService_ListIncomingWebhooks_FullMethodName, &v1.ListIncomingWebhooksRequest{ChannelId: channel.ID},
				func(w *v1.IncomingWebhook) Entry {
					return Entry{ID: w.GetId(), Names: append(channel.childPaths(w.GetName()), w.GetName())}
				})
		})
	case Subscription:
		return d.collect(ctx, App, func(app Entry) ([]Entry, error) {
			return list(ctx, d, v1.WebhookService_ListWebhookSubscriptions_FullMethodName, &v1.ListWebhookSubscriptionsRequest{AppId: app.ID},
				func(s *v1.WebhookSubscription) Entry {
					return Entry{ID: s.GetId(), Names: append([]string{s.GetUrl()}, app.Names...)}
				})
		})
	case User: // Only ListUsers, which is for owners, includes disabled users.
		users, err := list(ctx, d, v1.UserService_ListUsers_FullMethodName, &v1.ListUsersRequest{},
			func(u *v1.User) Entry { return Entry{ID: u.GetId(), Names: []string{u.GetHandle()}} })
		if !fault.Is(err, fault.Forbidden) {
			return users, err
		}
	case Token:
		return d.tokens(ctx, q.name)
	case Grant:
		return d.grants(ctx)
	}
	return list(ctx, d, v1.UserService_ListPrincipals_FullMethodName, &v1.ListPrincipalsRequest{}, func(p *v1.Principal) Entry {
		if q.kind != Principal && q.kind != Kind(p.GetKind()) {
			return Entry{}
		}
		return Entry{ID: p.GetId(), Names: []string{p.GetHandle()}}
	})
}

// list converts the items of a list RPC to entries, dropping those without a name.
func list[Item proto.Message](ctx context.Context, d *Directory, method string, request proto.Message, entry func(Item) Entry) ([]Entry, error) {
	items, err := remote.List[Item](ctx, d.API, method, request, 0)
	var entries []Entry
	for _, item := range items {
		if e := entry(item); len(e.Names) > 0 {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// collect gathers the children of every resource of a kind, skipping parents that are forbidden.
func (d *Directory) collect(ctx context.Context, kind Kind, inside func(Entry) ([]Entry, error)) ([]Entry, error) {
	parents, err := d.All(ctx, kind)
	var all []Entry
	for _, parent := range parents {
		entries, err := inside(parent)
		if err != nil && !fault.Is(err, fault.Forbidden) {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, err
}

// childPaths returns PARENT/name for each name of e.
func (e Entry) childPaths(name string) []string {
	paths := make([]string, len(e.Names))
	for i, own := range e.Names {
		paths[i] = own + "/" + name
	}
	return paths
}

// isParentOf reports whether path begins with a name of e and a slash.
func (e Entry) isParentOf(path string) bool {
	return slices.ContainsFunc(e.childPaths(""), func(prefix string) bool {
		return strings.HasPrefix(strings.ToLower(trimSigils(path)), strings.ToLower(prefix))
	})
}

func distinct(names ...string) []string { return slices.CompactFunc(names, strings.EqualFold) }

func (d *Directory) channels(ctx context.Context, id func(*v1.Channel) string) ([]Entry, error) {
	if _, err := d.All(ctx, Space); err != nil {
		return nil, err
	}
	return list(ctx, d, v1.ChannelService_ListChannels_FullMethodName, &v1.ListChannelsRequest{}, func(c *v1.Channel) Entry {
		e := Entry{ID: id(c), Names: []string{d.Name(ctx, "space_id", c.GetSpaceId()) + "/" + c.GetName(), c.GetName()}, archived: c.ArchivedAt != nil}
		if e.ID != c.GetId() {
			e.Names = append(e.Names, c.GetId())
		}
		return e
	})
}

// threads returns the main threads under the names of their channels. It lists other threads only for the
// channel that path begins with.
func (d *Directory) threads(ctx context.Context, path string) ([]Entry, error) {
	main, err := d.channels(ctx, (*v1.Channel).GetMainThreadId)
	if err != nil || !strings.Contains(path, "/") {
		return main, err
	}
	topics, err := d.collect(ctx, Channel, func(channel Entry) ([]Entry, error) {
		if !channel.isParentOf(path) {
			return nil, nil
		}
		return list(ctx, d, v1.ThreadService_ListThreads_FullMethodName, &v1.ListThreadsRequest{ChannelId: channel.ID},
			func(t *v1.Thread) Entry {
				return Entry{ID: t.GetId(), Names: channel.childPaths(t.GetTitle()), archived: channel.archived}
			})
	})
	return append(topics, main...), err
}

// tokens returns the caller's own tokens, and those of the principal that path begins with.
func (d *Directory) tokens(ctx context.Context, path string) ([]Entry, error) {
	me, err := v1.NewSessionServiceClient(d.API).GetMe(ctx, &v1.GetMeRequest{})
	if err != nil {
		return nil, err
	}
	return d.collect(ctx, Principal, func(holder Entry) ([]Entry, error) {
		if holder.ID != me.GetId() && !holder.isParentOf(path) {
			return nil, nil
		}
		return list(ctx, d, v1.TokenService_ListTokens_FullMethodName, &v1.ListTokensRequest{PrincipalId: holder.ID}, func(t *v1.Token) Entry {
			e := Entry{ID: t.GetId(), Names: holder.childPaths(t.GetName())}
			if holder.ID == me.GetId() {
				e.Names = append(e.Names, t.GetName())
			}
			return e
		})
	})
}

// grants names each grant SUBJECT/TARGET.
func (d *Directory) grants(ctx context.Context) ([]Entry, error) {
	targetEntries, err := d.All(ctx, SpaceOrChannel)
	if err != nil {
		return nil, err
	}
	return list(ctx, d, v1.GrantService_ListGrants_FullMethodName, &v1.ListGrantsRequest{}, func(g *v1.Grant) Entry {
		targets := []string{g.GetTargetKind()}
		if i := slices.IndexFunc(targetEntries, func(e Entry) bool { return e.ID == g.GetTargetId() }); i >= 0 {
			targets = targetEntries[i].Names
		}
		e := Entry{ID: g.GetId()}
		for _, target := range targets {
			e.Names = append(e.Names, g.GetSubject().GetHandle()+"/"+target)
		}
		return e
	})
}
