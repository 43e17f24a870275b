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

// templates are parsed on first use, which saves memory on a server whose console nobody opens.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"alertTone":   alertTone,
		"asset":       func(file string) string { return "/static/" + assetVersion() + "/" + file },
		"canWrite":    canWrite,
		"duration":    formatDuration,
		"eventTypes":  func() []string { return words.As[string](eventtype.Subscribable) },
		"excerpt":     markdown.Excerpt,
		"has":         slices.Contains[[]string],
		"hasPrefix":   strings.HasPrefix,
		"host":        hostOf,
		"hue":         func(id string) uint32 { return crc32.ChecksumIEEE([]byte(id)) % 6 },
		"icon":        icon,
		"initial":     initial,
		"join":        strings.Join,
		"list":        func(items ...string) []string { return items },
		"markdown":    markdown.Render,
		"qr":          qrCode,
		"recipe":      recipeOf,
		"recipes":     func() []recipe { return recipes },
		"short":       shortName,
		"threadTitle": threadTitle,
		"tone":        tone,
		"trimSuffix":  strings.TrimSuffix,
		"when":        when,
		"words":       func(name string) string { return strings.ReplaceAll(name, "_", " ") },
	}).ParseFS(files, "templates/*.html"))
})

func render(name string, dot any) (template.HTML, error) {
	var out strings.Builder
	err := templates().ExecuteTemplate(&out, name, dot)
	return template.HTML(strings.TrimSpace(out.String())), err
}

// partialData is the data of a partial template that needs both a value and the request.
type partialData struct {
	Req   *request
	Value any
}

// With pairs a value with the request, because a template takes only one argument.
func (r *request) With(value any) partialData { return partialData{r, value} }

// assetVersion is a hash of all static files. It is part of their URLs, so browsers can cache them forever.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*") // Embedded files cannot fail to be read.
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

// asset serves a static file. During a rolling upgrade a page may ask for another version; it then gets
// this one, uncached.
func (r *request) asset() error {
	name := "static/" + r.req.PathValue("file")
	if _, err := fs.Stat(files, name); err != nil {
		return r.notFound()
	}
	if r.req.PathValue("version") == assetVersion() {
		r.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(r.w, r.req, files, name)
	return nil
}

// icon takes the name of a symbol in icons.html.
func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" aria-hidden="true"><use href="#i-` + template.HTMLEscapeString(name) + `"/></svg>`)
}

// when renders a time in UTC. The script converts it to the browser's zone.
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

// hostOf returns only the host of a URL. The rest may hold a secret, or be crafted to look like another host.
func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return u.Host
	}
	return "an address that is not valid"
}
