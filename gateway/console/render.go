package console

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/bothy/gateway/console/markdown"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/words"
)

//go:embed templates static
var files embed.FS

// templates are parsed at the first page, so that a server whose console nobody opens pays nothing.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"alertTone":  alertTone,
		"asset":      func(file string) string { return "/static/" + assetVersion() + "/" + file },
		"canWrite":   canWrite,
		"eventTypes": func() []string { return words.As[string](eventtype.Subscribable) },
		"excerpt":    markdown.Excerpt,
		"has":        slices.Contains[[]string],
		"hasPrefix":  strings.HasPrefix,
		"host":       hostOf,
		"hue":        func(id string) uint32 { return crc32.ChecksumIEEE([]byte(id)) % 6 },
		"icon":       icon,
		"initial":    initial,
		"join":       strings.Join,
		"list":       func(items ...string) []string { return items },
		"markdown":   markdown.Render,
		"qr":         qrCode,
		"recipe":     recipeOf,
		"recipes":    func() []recipe { return recipes },
		"short":      shortName,
		"span":       formatSpan,
		"tone":       tone,
		"trimSuffix": strings.TrimSuffix,
		"when":       when,
		"words":      func(name string) string { return strings.ReplaceAll(name, "_", " ") },
	}).ParseFS(files, "templates/*.html"))
})

func render(name string, dot any) (template.HTML, error) {
	var out strings.Builder
	err := templates().ExecuteTemplate(&out, name, dot)
	return template.HTML(strings.TrimSpace(out.String())), err
}

// part is the dot of a template that shows one value and also needs the visit.
type part struct {
	V  *visit
	It any
}

// With pairs a value with the visit, because a template takes only one argument.
func (v *visit) With(it any) part { return part{v, it} }

// assetVersion changes with any static file, so that browsers may keep them for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*") // Embedded files cannot fail to be read.
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

// asset also serves a page of another version, as during a rolling upgrade, but not to be kept.
func (v *visit) asset() error {
	name := "static/" + v.r.PathValue("file")
	if _, err := fs.Stat(files, name); err != nil {
		return v.notFound()
	}
	if v.r.PathValue("version") == assetVersion() {
		v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(v.w, v.r, files, name)
	return nil
}

// icon takes the name of a symbol in icons.html.
func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" aria-hidden="true"><use href="#i-` + template.HTMLEscapeString(name) + `"/></svg>`)
}

// when writes a time in UTC, which the script turns into the reader's.
func when(t *timestamppb.Timestamp) template.HTML {
	if t == nil {
		return "never"
	}
	at := t.AsTime()
	return template.HTML(fmt.Sprintf(`<time datetime="%s">%s</time>`, at.Format(time.RFC3339), at.Format("2 Jan 2006 15:04 UTC")))
}

func initial(name string) string {
	for _, r := range name {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return string(unicode.ToUpper(r))
		}
	}
	return "?"
}

// hostOf is the part of an address that says who receives. The rest may be a secret, or a disguise.
func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return u.Host
	}
	return "an address that is not valid"
}
