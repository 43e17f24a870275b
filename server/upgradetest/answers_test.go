package upgradetest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// checkAnswers repeats every recorded request.
func checkAnswers(t *testing.T, u upgraded) {
	for _, r := range u.answers {
		was, is := gjson.ParseBytes(r.Answer), gjson.Parse(u.as(r.As).Get(r.Path).Want(http.StatusOK).Body)
		if strings.HasPrefix(r.Path, "/audit/") { // A restore or a migration may add entries, which come first.
			was, is = was.Get("items"), is.Get("items")
			for i, entry := range was.Array() {
				u.compare(t, fmt.Sprintf("%s: items.%d", r.Path, i), entry, is.Get(`#(id=="`+entry.Get("id").Str+`")`))
			}
			continue
		}
		u.compare(t, r.Path+" as "+r.As+": answer", was, is)
	}
}

// compare fails the test unless is holds all that was holds. Objects may gain members, and nothing else
// may differ.
func (u upgraded) compare(t *testing.T, where string, was, is gjson.Result) {
	t.Helper()
	switch {
	case was.IsObject() && is.IsObject():
		members := is.Map()
		for name, value := range was.Map() {
			if !u.mayDiffer(was, name) {
				u.compare(t, where+"."+name, value, members[name])
			}
		}
	case was.IsArray() && is.IsArray() && len(was.Array()) == len(is.Array()):
		items := is.Array()
		for i, item := range was.Array() {
			u.compare(t, fmt.Sprintf("%s.%d", where, i), item, items[i])
		}
	case !is.Exists():
		t.Errorf("%s is gone, and was %s", where, was.Raw)
	case was.Type != is.Type || was.String() != is.String():
		t.Errorf("%s is %s, and was %s", where, is.Raw, was.Raw)
	}
}

// mayDiffer lists the only members of recorded objects that may change.
func (u upgraded) mayDiffer(object gjson.Result, member string) bool {
	names := func(idMember string, names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return object.Get(idMember).Str == u.id(name) })
	}
	switch member {
	case "count": // The release counted deleted replies.
		return names("thread_id", "pruned", "emptied")
	case "state": // A restore pauses subscriptions.
		return u.restored && names("id", "backlog", "replaying")
	case "next_attempt_at": // A paused subscription makes none.
		return u.restored
	case "seq": // A restore moves the head of the log, which a page of events reports.
		return u.restored && object.Get("items").Exists()
	}
	return false
}
