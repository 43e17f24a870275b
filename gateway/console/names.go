package console

import (
	"cmp"
)

// link is something that has a name and a page.
type link struct{ Name, URL string }

var principalPages = map[string]string{"user": "/people/", "app": "/apps/", "agent": "/agents/"}

// Named finds the channel, space or principal with an id. Anything else has neither name nor page.
func (v *visit) Named(id string) (link, error) {
	channels, errChannels := v.Channels()
	spaces, errSpaces := v.Spaces()
	if c, ok := find(channels, id); ok {
		return link{"#" + c.GetName(), "/channels/" + id}, nil
	}
	if s, ok := find(spaces, id); ok {
		return link{s.GetName(), "/spaces/" + id}, nil
	}
	principals, err := v.Principals()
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
