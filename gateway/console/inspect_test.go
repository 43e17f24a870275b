//go:build extended

package console_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save a picture of every page, with example data, in this `folder`")

// tail ends the names in pages that are inspected. Pictures go without it.
func tail() string {
	if *screenshots != "" {
		return ""
	}
	return " " + hostile
}

// flaws lists what would keep a phone, a keyboard or a screen reader from using the page.
const flaws = `[
	...[...document.querySelectorAll("html, .page, .scroll, .bar")].filter(e => e.scrollWidth > e.clientWidth + 1).map(e => "too wide: " + e.className),
	...[...document.querySelectorAll("input:not([type=hidden], [hidden]), select, textarea")].filter(e => !e.labels.length && !e.ariaLabel).map(e => "no label: " + e.name),
	...[...document.querySelectorAll("a:not([hidden]), button:not(#confirm *)")].filter(e => !e.textContent.trim() && !e.ariaLabel).map(e => "no name: " + e.outerHTML),
	...[...document.querySelectorAll("[id]")].filter(e => document.getElementById(e.id) !== e).map(e => "id used twice: " + e.id),
	...[...document.querySelectorAll("use")].filter(e => !document.querySelector(e.href.baseVal)).map(e => "no icon: " + e.href.baseVal),
	...(document.querySelectorAll("h1").length === 1 ? [] : ["not one h1"]),
	...(document.body.innerText.match(/ZgotmplZ|<nil>|0xc0\w+|Correlation id.*/) ?? []),
]`

// disguise keeps tokens and the address of the test out of pictures.
const disguise = `[...document.querySelectorAll(".copy pre")].every(e =>
	e.textContent = e.textContent.replace(/(bothy_[a-z]+_)\w+/, "$1EXAMPLE").replace(location.origin, "https://bothy.example.com"))`

// inspect looks for flaws at the size of a phone and of a desktop.
func (b *tab) inspect(name string) {
	b.t.Helper()
	if *screenshots != "" {
		eval[bool](b, disguise)
	}
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"phone", 390, 800}, {"desktop", 1280, 920}} {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		if found := eval[[]string](b, flaws); len(found) > 0 {
			b.t.Errorf("%s on a %s: %q", name, screen.name, found)
		}
		for _, theme := range []string{"dark", "light"} {
			if *screenshots == "" {
				break
			}
			eval[string](b, `document.documentElement.dataset.theme = %s`, theme)
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			if err == nil {
				err = os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%s.png", screen.name, theme, name)), picture, 0o600)
			}
			if err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
