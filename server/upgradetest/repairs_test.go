package upgradetest_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"testing"

	"example.com/bothy/server"
)

// The release stored some things wrongly, and the upgrade repairs them.
func TestFormat1IsRepaired(t *testing.T) {
	t.Parallel()
	inBothWays(t, func(t *testing.T, u upgraded) {
		u.run(t, "reply counts", checkReplyCounts)
		u.run(t, "titles", checkTitleGoesWithItsParent)
	})
}

func checkReplyCounts(_ *testing.T, u upgraded) {
	pruned, emptied := "/messages/"+u.id("pruned parent"), "/messages/"+u.id("emptied parent")
	u.get(pruned).Has("replies.count", "1")
	u.get(emptied).Has("replies.thread_id", u.id("emptied"), "replies.count", "0")

	reply := u.say("sam", "pruned", "One more").Has("thread_seq", "4")
	u.get(pruned).Has("replies.count", "2")
	u.owner().Do(http.MethodDelete, "/messages/"+reply.Text("id"), nil).Want(http.StatusNoContent)
	u.get(pruned).Has("replies.count", "1")
}

// The release did not note which titles repeat a message, so the upgrade has to find out.
func checkTitleGoesWithItsParent(t *testing.T, u upgraded) {
	thread := "/threads/" + u.id("title repeats parent")
	title := u.get(thread).Text("title")
	u.owner().Do(http.MethodDelete, "/messages/"+u.id("title repeats parent parent"), nil).Want(http.StatusNoContent)
	u.get(thread).Has("title", "")

	// A backup holds every table, whatever its name.
	var archive bytes.Buffer
	_, err := server.Admin{Config: u.node.Config}.Backup(t.Context(), &archive)
	check(t, err)
	if stored := must(io.ReadAll(must(gzip.NewReader(&archive)))); bytes.Contains(stored, []byte(title)) {
		t.Errorf("the database still holds %q", title)
	}
}
