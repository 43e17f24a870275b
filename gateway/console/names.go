package console

import (
	"cmp"
)

// link is a name with the URL of its page.
type link struct{ Name, URL string }

var principalPages = map[string]string{"user": "/people/", "app": "/apps/", "agent": "/agents/"}

// Named returns the link to the channel, space or principal with an id, or a zero link for any other id.
func (r *request) Named(id string) (link, error) {
	channels, errChannels := r.Channels()
	spaces, errSpaces := r.Spaces()
	if c, ok := find(channels, id); ok {
		return link{"#" + c.GetName(), "/channels/" + id}, nil
	}
	if s, ok := find(spaces, id); ok {
		return link{s.GetName(), "/spaces/" + id}, nil
	}
	principals, err := r.Principals()
	if p, ok := find(principals, id); ok {
		return link{p.GetDisplayName(), principalPages[p.GetKind()] + id}, nil
	}
	return link{}, cmp.Or(errChannels, errSpaces, err)
}

func find[Item interface{ GetId() string }](items []Item, id string) (found Item, ok bool) {
	for _, item := range items {
		if item.GetId() == id {
			return item, true
		}
	}
	return found, false
}
