package chat

import (
	"slices"
	"strings"
	"testing"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
)

func TestAPostDoesNotWaitBehindAnotherAuthorsBacklog(t *testing.T) {
	for name, size := range map[string]int{"many": 10, "large": 64 << 10} {
		w := &writer{}
		var waiting []*item
		add := func(author ids.ID, text string) *item {
			it := &item{post: &Post{Author: authz.Actor{ID: author}, Content: text}}
			w.tally(it, +1)
			waiting = append(waiting, it)
			return it
		}
		flooder, text := ids.New(), strings.Repeat("x", size)
		for range 2 * groupItems {
			add(flooder, text)
		}
		backlog := slices.Clone(waiting)
		alert := add(ids.New(), "Disk full")

		group, rest := w.pick(waiting)
		if !slices.Contains(group, alert) {
			t.Errorf("%s: the alert is not in the first group", name)
		}
		if others := slices.DeleteFunc(append(group, rest...), func(it *item) bool { return it == alert }); !slices.Equal(others, backlog) {
			t.Errorf("%s: the backlog has lost its order", name)
		}
	}
}
