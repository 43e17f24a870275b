package cli_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

func TestPostTakesWhatPeoplePipe(t *testing.T) {
	n := servertest.Start(t)
	sh := atServer(t, n)
	for piped, want := range map[string]string{
		"\uFEFFone\r\ntwo\r\n":            "one\ntwo",
		"\xff\xfeh\x00\xe9\x00\n\x00":     "hé",
		"\x1b[1;31mred\x1b[0m\x1b[?25h\n": "red",
		"\x1b]0;title\x07\n  indented\n":  "  indented",
		"caf\xe9":                         "caf\uFFFD",
	} {
		sh.piping(piped).has("content_md", want, "post", "alerts")
	}
	sh.piping("a ``` b").has("content_md", "````\na ``` b\n````", "post", "alerts", "--code")
	sh.piping(" \n").fails(2, "no text", "post", "alerts")
	sh.piping("\x7fELF\x00").fails(2, "NUL", "post", "alerts")

	id := ids.New().String()
	sh.has("id", sh.json("id", "post", "alerts", "--id", id, "once"), "post", "alerts", "--id", id, "once")
	sh.with("BOTHY_TOKEN="+sh.ok("token", "create", "ci", "--scope", "messages:write")).ok("post", "alerts", "from", "CI")

	n.Channel("incidents", "forum")
	sh.fails(2, "--title", "post", "incidents", "lost")
	sh.ok("post", "incidents", "--title", "Disk full", "first")
	sh.ok("post", "#incidents/disk full", "second")
	sh.has("#.content_md", `["second","first"]`, "message", "list", "General/incidents/Disk full")

	small := n.Join(func(c *config.Config) { c.Message.MaxContentBytes = 3000 })
	for _, node := range []*servertest.Node{n, small} {
		long := "begin\n" + strings.Repeat("größer\n", 400_000) + "end"
		atServer(t, node).piping(long).start("post", "alerts", "--code").exits(0).said("middle was left out")
		got, limit := messages(n, n.Alerts().Thread)[0], int(node.Config.Message.MaxContentBytes)
		if !strings.HasPrefix(got, "```\nbegin") || !strings.HasSuffix(got, "end\n```") || !strings.Contains(got, "bytes left out") || len(got) < limit/2 {
			t.Errorf("%d bytes of at most %d: %.80q", len(got), limit, got)
		}
	}
}

func TestPostOutlastsARestart(t *testing.T) {
	n := servertest.Start(t)
	sh, thread := atServer(t, n), n.Alerts().Thread
	stop(t, n)
	sh.fails(7, "Cannot reach", "post", "alerts", "--retry-for", "0", "never")
	post := sh.start("post", "alerts", "patient").await("Trying again")
	n = n.Join(inPlaceOf(n))
	post.exits(0)
	if got := messages(n, thread); !slices.Equal(got, []string{"patient"}) {
		t.Errorf("got %q", got)
	}
}

func TestTailMissesAndRepeatsNothing(t *testing.T) {
	n := servertest.Start(t)
	other, thread := n.Join(), n.Alerts().Thread
	count := 0
	next := func(times int) (last string) {
		for range times {
			count++
			say(other, thread, strconv.Itoa(count))
		}
		return fmt.Sprintf(`"content_md":"%d"`, count)
	}
	next(5)
	tail := atServer(t, n).start("tail", "alerts", "--json", "-n", "3")
	for tail.text() == "" { // These race with the history.
		next(1)
	}
	tail.await(next(5))
	stop(t, n)
	tail.await("Trying again")
	missed := next(5)
	n.Join(inPlaceOf(n))
	tail.await(missed).await(next(5)).signal(os.Interrupt).exits(0)

	lines := strings.Split(strings.TrimSpace(tail.out.String()), "\n")
	for i, line := range lines {
		if got, want := gjson.Get(line, "content_md").Int(), count-len(lines)+1+i; int(got) != want || want < 3 {
			t.Fatalf("line %d is message %d, want %d", i, got, want)
		}
	}
}

func TestTailShowsThreadsAndCannotSteerATerminal(t *testing.T) {
	n := servertest.Start(t)
	sh, thread := atServer(t, n).with("NO_COLOR=1"), n.Alerts().Thread
	sh.ok("post", "alerts", "--title", "Disk full", "parent")
	sh.ok("post", "alerts/Disk full", "old reply")
	tail := sh.onTerminal("tail").await("Waiting").said("General/alerts [Disk full]  Admin\r\n  old reply")
	id := say(n, thread, "a\x1b]0;x\x07\u009b2J\u202eb\rforged")
	tail.await("\n  forged")
	outputs := []string{sh.ok("message", "get", id), sh.ok("message", "list", "alerts"), sh.ok("message", "get", id, "--json")}
	sh.ok("message", "edit", id, "mended")
	tail.await("(edited)\r\n  mended")
	sh.ok("message", "delete", id)
	tail.await("(deleted)")
	say(n, n.Channel("later", "text").Thread, "in a new channel")
	tail.await("General/later  Admin").press("\x03").exits(0)
	for _, text := range append(outputs, tail.text()) {
		if strings.ContainsAny(text, "\x1b\x07\u009b\u202e") {
			t.Errorf("control characters in %q", text)
		}
	}
}

func TestNamesPagesAndTables(t *testing.T) {
	n := servertest.Start(t)
	sh, alerts := atServer(t, n), n.Alerts()
	sh.ok("space", "create", "Ops")
	second := sh.json("id", "channel", "create", "ops", "alerts")
	sh.start("channel", "get", "alerts").exits(6).said(alerts.ID+"  General/alerts", second+"  Ops/alerts")
	sh.has("id", second, "channel", "get", "ops/#Alerts")
	sh.fails(5, "General/alerts", "channel", "get", "alrets")
	sh.fails(5, "", "tail", ids.New().String())
	sh.start("__complete", "tail", "").exits(0).said("General/alerts\nOps/alerts\n")
	sh.start("__complete", "grant", "create", "admin", "").exits(0).said("read\nwrite\ntrigger\n")
	sh.onTerminal("channel", "list").exits(0).said("SPACE    NAME    KIND", "General  alerts  text")
	sh.ok("channel", "archive", second)
	sh.has("id", alerts.ID, "channel", "get", "#alerts")

	for i := range 205 {
		say(n, alerts.Thread, strconv.Itoa(i))
	}
	sh.has("#", "205", "message", "list", alerts.ID)
	sh.has("#", "201", "message", "list", alerts.Thread, "-n", "201")
	sh.has("#", "0", "thread", "list", "alerts")

	sh.fails(2, "There are: list", "channel", "lst")
	sh.fails(2, "--name: must", "channel", "update", "alerts", "--name", " ")
	sh.fails(2, "not a duration", "channel", "update", "alerts", "--retention", "30")
	sh.fails(2, "no such flag", "restore", "--server", n.Addrs.GRPC)
}

func TestTheReferenceIsCurrent(t *testing.T) {
	sh := shell{t: t, home: t.TempDir(), env: []string{}}
	path := sh.file("reference.md", "")
	sh.ok("write-reference", path)
	got, _ := os.ReadFile(path)
	if want, err := os.ReadFile("../../../../docs/cli-reference.md"); err != nil || string(got) != string(want) {
		t.Errorf("docs/cli-reference.md is out of date (%v): run go generate ./cmd/...", err)
	}
}
