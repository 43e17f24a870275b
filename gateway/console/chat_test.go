//go:build extended

package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

func TestConversation(t *testing.T) {
	n := servertest.Start(t)
	channel, other := n.Alerts(), n.Channel("ops "+hostile, "text")
	sam := n.User("sam")
	n.Grant(sam.ID, channel, "write")
	n.Grant(sam.ID, other, "read")
	b := newBrowser(t, n)
	b.open("/channels/" + channel.ID)
	b.signIn("sam", servertest.Password)
	b.see(".empty", "It is quiet here")

	b.fill("#composer textarea", "**mine** "+hostile)
	b.enter()
	b.see(".message.own strong", "mine")
	b.until(`document.querySelector("#composer textarea").value === ""`)
	b.click(".own [aria-label=Edit]", "")
	b.until(`document.querySelector(".editor textarea")?.value === %s`, "**mine** "+hostile)
	b.fill(".editor textarea", "changed "+hostile)
	b.enter()
	b.see(".message header", "edited")
	b.see(".message .markdown", "changed")

	theirs := say(n.Owner(), channel.Thread, "@sam ![chart](https://evil.example.com/x.png) [x](javascript:alert(1)) "+hostile)
	b.see(".message.mention a.image", "chart")
	b.miss(".message:not(.own) :is(.if-edit, .if-delete)", "")
	if eval[bool](b, `!!document.querySelector("#log img, #log a[href^=javascript]")`) {
		t.Error("a message holds an image or a script")
	}

	b.click("#m-"+theirs+" .if-reply", "")
	b.fill("[name='first_message.content_md']", "in a thread "+hostile)
	b.enter()
	b.see(".parent .message", "@sam")
	b.see("#log .message", "in a thread")
	thread := strings.TrimPrefix(eval[string](b, "location.pathname"), "/threads/")
	b.click(".tabs a", "Messages")
	b.see(".replies", "1 reply")
	say(n.Owner(), thread, "and another")
	b.see(".replies", "2 replies")

	b.click(".own [aria-label=Delete]", "")
	b.confirm()
	b.miss(".message.own", "")
	n.Owner().Do(http.MethodDelete, "/messages/"+theirs, nil).Want(http.StatusNoContent)
	b.miss(".message", "")

	say(n.Owner(), other.Thread, strings.Repeat("a long message\n", 100))
	b.click("#sidebar .unread", "ops")
	b.see("#composer", "but not write")
	b.click(".fold", "Show all")
	b.see(".fold", "Show less")
	servertest.Eventually(t, "the read mark", func() bool { return !sam.Get("/channels/" + other.ID).Get("view.unread").Bool() })
	b.miss("#sidebar .unread", "ops")
}

func TestOpenPagesFollowDeletions(t *testing.T) {
	n := servertest.Start(t)
	owner, channel := n.Owner(), n.Alerts()
	remove := func(message string) {
		owner.Do(http.MethodDelete, "/messages/"+message, nil).Want(http.StatusNoContent)
	}
	parent := say(owner, channel.Thread, "The password is EXAMPLE")
	thread := owner.Post("/channels/"+channel.ID+"/threads", J{"title": "The password is EXAMPLE", "parent_message_id": parent}).Text("thread.id")
	only := say(owner, thread, "Oops")
	b := asOwner(t, n, "/channels/"+channel.ID)
	b.see(".replies", "1 reply")
	remove(only)
	b.see(".replies", "0 replies")
	say(owner, thread, "Rotated")
	b.see(".replies", "1 reply")

	b.click(".replies", "")
	b.see("#thread-head", "The password")
	remove(parent)
	b.see("#thread-head", "Untitled thread")
	b.see("#thread-head summary", "Rename")
	b.until(`!document.title.includes("password")`)
	b.open("/channels/" + channel.ID + "/threads")
	b.see("#threads .row", "Untitled thread")
	b.see("#threads .badge", "1 message")
}

func TestAlertsShowTheirState(t *testing.T) {
	n := servertest.Start(t)
	hook := n.Hook(n.Alerts(), J{"name": hostile, "group_alerts": true})
	b := asOwner(t, n, "/")
	n.Anonymous().Post(hook.URL, alerts("firing", "DiskFull", hostile, "db-1"))
	b.see(".alert.bad", "FIRING")
	n.Anonymous().Post(hook.URL, alerts("resolved", "DiskFull", hostile, "db-1"))
	b.see(".alert.good", "RESOLVED")
	b.see(".replies", "1 reply")
	say(n.Owner(), n.Alerts().Thread, "**FIRING** typed by a person")
	b.see(".message", "typed by a person")
	b.miss(".alert.bad", "")
}

func TestAPhoneWithoutSharedWorkers(t *testing.T) {
	n := servertest.Start(t)
	other := n.Channel("ops", "text")
	b := newBrowser(t, n)
	if _, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: "delete window.SharedWorker"}); err != nil {
		t.Fatal(err)
	}
	b.do(chromedp.EmulateViewport(390, 800))
	b.open("/")
	b.signIn(instance.OwnerHandle, n.File(instance.OwnerPasswordFile))
	b.click("#menu", "")
	b.click("#sidebar a", "ops")
	b.see("h1", "ops")
	b.until("!window.SharedWorker")
	say(n.Owner(), other.Thread, hostile)
	b.see(".message", "onerror")
}

func TestForum(t *testing.T) {
	n := servertest.Start(t)
	forum, other := n.Channel("incidents", "forum"), n.Channel("reviews", "forum")
	b := asOwner(t, n, "/channels/"+forum.ID)
	n.Owner().Post("/channels/"+forum.ID+"/threads", J{"title": "By another hand", "first_message": J{"content_md": "x"}}).Want(http.StatusCreated)
	b.see("#threads", "By another hand")
	b.click("summary", "Start a thread")
	b.fill("[name=title]", hostile)
	b.fill("textarea", "first "+hostile)
	b.click("button", "Post")
	b.see(".thread-head h2", hostile)
	b.click("summary", "Rename or move")
	b.choose("[name=target_channel_id]", "reviews")
	b.click("button", "Move")
	b.see("h1", "reviews")
	n.Owner().Get("/channels/"+other.ID+"/threads").Has("items.0.title", hostile)
}

// shown returns the thread_seq of each message on the page.
func (b *tab) shown() []int {
	return eval[[]int](b, `[...document.querySelectorAll("#log .message")].map(m => +m.dataset.seq)`)
}

func (b *tab) wantShown(first, last int) {
	b.t.Helper()
	var want []int
	for seq := first; seq <= last; seq++ {
		want = append(want, seq)
	}
	if got := b.shown(); !slices.Equal(got, want) {
		b.t.Errorf("the page shows %v, want %d to %d", got, first, last)
	}
}

func TestHistoryAndLinks(t *testing.T) {
	n := servertest.Start(t)
	var ids []string
	thread := n.Alerts().Thread
	for i := range 130 {
		ids = append(ids, say(n.Owner(), thread, fmt.Sprintf("number %d.", i+1)))
	}
	b := asOwner(t, n, "/")
	b.wantShown(81, 130)
	eval[int](b, `document.querySelector("#scroll").scrollTop = 0`)
	b.see(".message", "number 31.")
	b.until(`Math.abs(document.getElementById(%s).getBoundingClientRect().top) < 250`, "m-"+ids[80]) // The reader's place stays.
	say(n.Owner(), thread, "number 131.")
	b.see("#latest", "New messages")
	eval[int](b, `document.querySelector("#scroll").scrollTop = 0`)
	b.miss(".older", "")
	b.wantShown(1, 131)

	b.open("/messages/" + ids[59])
	b.see(".message:target", "number 60.")
	b.until(`(r => r.top > 0 && r.bottom < innerHeight)(document.querySelector(":target").getBoundingClientRect())`)
	b.click("a", "Jump to the latest")
	b.see(".message", "number 131.")
}

func TestManyTabsResumeWithoutGaps(t *testing.T) {
	n := servertest.Start(t)
	other := n.Join()
	writer, channel := other.Owner(), other.Alerts()
	tabs := []*tab{asOwner(t, n, "/")}
	for range 7 { // More than a browser has connections to one host.
		b := tabs[0].another()
		b.open("/channels/" + channel.ID)
		tabs = append(tabs, b)
	}
	say(writer, channel.Thread, "before")
	last := tabs[len(tabs)-1]
	last.see(".message", "before")

	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
	last.toFront()
	last.see("#offline", "")
	last.fill("#composer textarea", "typed while away")
	last.enter()
	last.see("#composer .error", "did not answer")
	for range 3 {
		say(writer, channel.Thread, "meanwhile")
	}
	other.Join(func(c *config.Config) { c.Server.ListenAddr = n.Addrs.HTTP })
	last.miss("#offline", "")
	last.click("#composer .primary", "")
	for _, b := range tabs {
		b.see(".message", "typed while away")
		b.until(`document.querySelectorAll(".message").length >= 5`)
		b.wantShown(1, 5)
	}

	last.click("[aria-label='Sign out']", "")
	tabs[0].see("button", "Sign in")
}

func TestABusyChannelCostsNoCalls(t *testing.T) {
	const messages = 450
	n := servertest.Start(t, func(c *config.Config) {
		c.RateLimit.RL.Read, c.RateLimit.RL.Write = config.Rate{PerMinute: 1, Burst: 120}, config.Rate{PerMinute: 1, Burst: 60}
	})
	hook := n.Hook(n.Alerts(), nil)
	b := asOwner(t, n, "/")
	for i := range messages {
		n.Anonymous().Post(hook.URL, fmt.Sprintf("number %d", i+1)).Want(http.StatusCreated)
	}
	b.see(".message", fmt.Sprint("number ", messages))
	b.wantShown(messages-399, messages) // A page that stays open keeps only so many.
	b.fill("#composer textarea", "still within the limit")
	b.enter()
	b.see(".message.own", "still within the limit")
}
