//go:build extended

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

// hostile goes into every name and message. Were any of it to become markup, the element would be found
// or the content security policy would report it.
const hostile = `"'><img id=pwned src=//evil.example.com/x onerror=alert(1)></textarea></title><script>alert(1)</script>{{.}}&amp;`

// tab is one page of a real browser. Any script error, policy violation or missing file fails the test.
type tab struct {
	t    *testing.T
	node *servertest.Node
	ctx  context.Context
}

func newBrowser(t *testing.T, n *servertest.Node) *tab {
	t.Helper()
	var program string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && program == "" {
			program = found
		}
	}
	if program == "" {
		t.Fatal("these tests need chromium on the PATH")
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.Headless, chromedp.WindowSize(1280, 800), chromedp.StartTimeout(2 * time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Headless has no mouse otherwise, and the console would take it for a phone.
		chromedp.Flag("blink-settings", "primaryPointerType=4,availablePointerTypes=4,primaryHoverType=2,availableHoverTypes=2"),
	}
	for _, flag := range []string{
		"disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update",
		"disable-sync", "disable-dev-shm-usage",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	return (&tab{t, n, ctx}).another()
}

// another opens a tab in the same browser.
func (b *tab) another() *tab {
	b.t.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx)
	if err := chromedp.Do(ctx); err != nil {
		b.t.Fatal(err)
	}
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			refusal := strings.Contains(m.Text, "Failed to load resource") && !strings.Contains(m.URL, "/static/")
			if (m.Type == "error" || m.Type == chromedp.ConsoleException) && !refusal {
				b.t.Errorf("the browser reports: %v", m)
			}
		}
	})
	b.t.Cleanup(func() {
		cancel()
		reading.Wait()
	})
	return &tab{b.t, b.node, ctx}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate("http://" + b.node.Addrs.HTTP + path))
}

func (b *tab) toFront() {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, page.BringToFront, struct{}{}); err != nil {
		b.t.Fatal(err)
	}
}

// script fills the %s of a format with arguments as JavaScript values.
func script(format string, args ...any) string {
	for i, arg := range args {
		encoded, _ := json.Marshal(arg)
		args[i] = encoded
	}
	return fmt.Sprintf(format, args...)
}

func eval[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script(format, args...)))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// until waits for an expression to be true, through any navigation.
func (b *tab) until(format string, args ...any) {
	b.t.Helper()
	expression := script(format, args...)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(25 * time.Millisecond) {
		ok, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && !!(`+expression+`)`))
		if ok {
			break
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s (%v) on:\n%s", expression, err, eval[string](b, `location.pathname + "\n" + document.body.innerText.slice(-3000)`))
		}
	}
	if eval[bool](b, `!!document.querySelector("#pwned")`) {
		b.t.Fatal("hostile text has become markup")
	}
}

const finder = `[...document.querySelectorAll(%s)].find(e => e.checkVisibility() && e.textContent.includes(%s))`

// see waits for a visible element that holds text.
func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.until(finder, selector, text)
}

func (b *tab) miss(selector, text string) {
	b.t.Helper()
	b.until("!"+finder, selector, text)
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	b.see(selector, "")
	return eval[string](b, finder+".textContent", selector, "")
}

// click uses the mouse, so what is covered or out of reach cannot be clicked.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.until(`(e => e && !e.closest("[aria-busy=true]"))(`+finder+`)`, selector, text)
	at := eval[[]float64](b, `(e => { e.scrollIntoView({block: "center"}); e.closest(".message")?.focus();
		const r = e.getClientRects()[0]; return [r.x + r.width/2, r.y + r.height/2] })(`+finder+`)`, selector, text)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// fill types over what a field holds.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.see(selector, "")
	eval[bool](b, `(e => (e.focus(), e.select(), true))(`+finder+`)`, selector, "")
	if _, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) choose(selector, option string) {
	b.t.Helper()
	b.see(selector, option)
	eval[bool](b, `(e => { [...e.options].find(o => o.text.includes(%s)).selected = true;
		return e.dispatchEvent(new Event("change", {bubbles: true})) })(`+finder+`)`, option, selector, option)
}

func (b *tab) enter() {
	b.t.Helper()
	// One event with its text, as from a keyboard. A separate one for the character could not be prevented.
	press := input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13}
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, press); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) confirm() {
	b.t.Helper()
	b.click("#confirm [value=yes]", "")
}

func (b *tab) signIn(handle, password string) {
	b.t.Helper()
	b.fill("[name=handle]", handle)
	b.fill("[name=password]", password)
	b.enter()
}

// asOwner returns a browser in which the owner has signed in on the way to path.
func asOwner(t *testing.T, n *servertest.Node, path string) *tab {
	t.Helper()
	b := newBrowser(t, n)
	b.open(path)
	b.signIn(instance.OwnerHandle, n.File(instance.OwnerPasswordFile))
	b.see("#sidebar", "")
	return b
}
