// Package markdown renders messages as HTML that is safe to put into a page.
//
// Raw HTML stays text, an image becomes a link and is never loaded, and only http, https and mailto
// addresses are linked. A message that would be slow to parse is shown as it was written.
package markdown

import (
	"bytes"
	"html"
	"html/template"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	markup "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// newParser has goldmark's default parsers for blocks, without the one for HTML.
func newParser(more parser.Option) parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
		more,
	)
}

// engine adds the default inline parsers, again without the one for HTML.
var engine = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithParser(newParser(
			parser.WithInlineParsers(
				util.Prioritized(parser.NewCodeSpanParser(), 100),
				util.Prioritized(parser.NewLinkParser(), 200),
				util.Prioritized(parser.NewAutoLinkParser(), 300),
				util.Prioritized(parser.NewEmphasisParser(), 500),
			),
		)),
		goldmark.WithExtensions(
			// The default aligns with a style attribute, which the content security policy refuses.
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
			extension.Strikethrough, extension.Linkify,
		),
		goldmark.WithRendererOptions(markup.WithHardWraps()),
	)
})

// Render returns the HTML of a message.
func Render(message string) template.HTML {
	var out bytes.Buffer
	if document, source := parse(message); document != nil && engine().Renderer().Render(&out, source, document) == nil {
		return template.HTML(out.String())
	}
	return template.HTML("<pre>" + html.EscapeString(message) + "</pre>")
}

// parse gives the tree of a message with its links tamed, or nil if it is to be shown as it was written.
func parse(message string) (document ast.Node, source []byte) {
	if !affordable(message) {
		return nil, nil
	}
	source = []byte(message)
	if document = engine().Parser().Parse(text.NewReader(source)); !tameLinks(document, source) {
		return nil, nil
	}
	return document, source
}

var linkable = regexp.MustCompile(`(?i)^(https?://|mailto:)`)

// maxLinkGrowth bounds the addresses of a message as a multiple of its size. References can repeat a long one.
const maxLinkGrowth = 16

// tameLinks turns images into links, and links that are not to be followed into their text. It reports
// whether the rest is small enough to write.
func tameLinks(document ast.Node, source []byte) bool {
	var links []ast.Node
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if k := n.Kind(); entering && (k == ast.KindLink || k == ast.KindImage || k == ast.KindAutoLink) {
			links = append(links, n)
		}
		return ast.WalkContinue, nil
	})
	room := maxLinkGrowth * len(source)
	for _, old := range links {
		link, label := ast.NewLink(), []byte(nil)
		switch n := old.(type) {
		case *ast.Link:
			link.Destination, label = n.Destination, n.Destination
		case *ast.Image:
			link.Destination, label = n.Destination, []byte("image")
			link.SetAttributeString("class", "image")
		case *ast.AutoLink:
			link.Destination, label = n.URL(source), n.Label(source)
			if n.AutoLinkType == ast.AutoLinkEmail {
				link.Destination = append([]byte("mailto:"), link.Destination...)
			}
			// The renderer resolves escapes in the address of a link, and an autolink has none.
			link.Destination = []byte(literalAddress.Replace(string(link.Destination)))
		}
		if room -= len(link.Destination); room < 0 {
			return false
		}
		if !old.HasChildren() {
			raw := ast.NewString(label)
			raw.SetRaw(true)
			old.AppendChild(old, raw)
		}
		parent := old.Parent()
		follow := linkable.Match(link.Destination) && !withinLink(parent)
		for old.HasChildren() {
			if follow {
				link.AppendChild(link, old.FirstChild())
			} else {
				parent.InsertBefore(parent, old, old.FirstChild())
			}
		}
		if follow {
			link.SetAttributeString("rel", "noopener noreferrer nofollow")
			link.SetAttributeString("target", "_blank")
			parent.InsertBefore(parent, old, link)
		}
		parent.RemoveChild(parent, old)
	}
	return true
}

var literalAddress = strings.NewReplacer(`\`, "%5C", "&", "&amp;")

func withinLink(n ast.Node) bool {
	for ; n != nil; n = n.Parent() {
		if n.Kind() == ast.KindLink {
			return true
		}
	}
	return false
}
