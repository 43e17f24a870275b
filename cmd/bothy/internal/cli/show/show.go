// Package show prints the API's messages: as tables on a terminal, as tab-separated lines in a pipe, and as
// JSON on request. It removes or escapes control characters, so that users' text cannot inject terminal escapes.
package show

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"text/tabwriter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/markdown"
)

const (
	// cellChars is the maximum width of a table cell.
	cellChars = 72
	// alignedRows is how many rows are buffered to align their columns.
	alignedRows = 1000
)

// Printer writes to standard output.
type Printer struct {
	Out io.Writer
	// Terminal is set if Out is a terminal, and JSON if --json was given.
	Terminal, JSON bool
	// Name returns the name to show for the id in a field, or "" to show the id.
	Name func(field protoreflect.Name, id string) string
}

// Line prints a message as one line of JSON.
func (p *Printer) Line(m proto.Message) error { return p.json("", m, "\n") }

func (p *Printer) json(before string, m proto.Message, after string) error {
	loose, err := call.JSON.Marshal(m)
	if err != nil {
		return err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, loose); err != nil {
		return err
	}
	var safe strings.Builder
	for _, r := range compact.String() { // JSON itself escapes only the first 32 control characters.
		if markdown.IsControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err = io.WriteString(p.Out, before+safe.String()+after)
	return err
}

// List prints items and returns their count. columns is a space-separated list of field paths.
func (p *Printer) List(items iter.Seq2[proto.Message, error], columns string) (count int, _ error) {
	table := tabwriter.NewWriter(p.Out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	for item, err := range items {
		switch {
		case err != nil:
		case p.JSON && count == 0:
			err = p.json("[\n", item, "")
		case p.JSON:
			err = p.json(",\n", item, "")
		case !p.Terminal:
			err = p.Row(item, columns)
		default:
			if count%alignedRows == 0 {
				_ = table.Flush()
				fmt.Fprintln(table, headings(columns))
			}
			_, err = fmt.Fprintln(table, p.cells(item, columns))
		}
		if err != nil {
			return count, err // The JSON array stays unclosed, so that a script cannot mistake it for complete.
		}
		count++
	}
	if !p.JSON {
		return count, nil
	}
	end := "\n]"
	if count == 0 {
		end = "[]"
	}
	_, err := fmt.Fprintln(p.Out, end)
	return count, err
}

// Row prints one item of a stream.
func (p *Printer) Row(item proto.Message, columns string) error {
	if p.JSON {
		return p.Line(item)
	}
	_, err := fmt.Fprintln(p.Out, p.cells(item, columns))
	return err
}

func headings(columns string) string {
	var names []string
	for path := range strings.FieldsSeq(columns) {
		name := strings.TrimSuffix(path, ".handle")
		name = name[strings.LastIndexByte(name, '.')+1:]
		for _, suffix := range []string{"_id", "_at", "_md"} {
			name = strings.TrimSuffix(name, suffix)
		}
		names = append(names, strings.ToUpper(strings.ReplaceAll(name, "_", " ")))
	}
	return strings.Join(names, "\t")
}

func (p *Printer) cells(item proto.Message, columns string) string {
	var cells []string
	for path := range strings.FieldsSeq(columns) {
		cell := markdown.OneLine(p.value(item, path))
		switch {
		case !p.Terminal:
		case cell == "":
			cell = "-"
		case path != "error" && !strings.HasSuffix(path, "key"): // A truncated error or key is useless.
			cell = markdown.Clip(cell, cellChars)
		}
		cells = append(cells, cell)
	}
	return strings.Join(cells, "\t")
}

// Object prints a message with a line for each field that has a value.
func (p *Printer) Object(m proto.Message) error {
	if p.JSON {
		return p.Line(m)
	}
	if !p.Terminal {
		return p.fields(p.Out, "", m.ProtoReflect())
	}
	table := tabwriter.NewWriter(p.Out, 0, 0, 2, ' ', 0)
	if err := p.fields(table, "", m.ProtoReflect()); err != nil {
		return err
	}
	return table.Flush()
}

func (p *Printer) fields(out io.Writer, prefix string, m protoreflect.Message) (err error) {
	fields := m.Descriptor().Fields()
	for i := 0; i < fields.Len() && err == nil; i++ {
		field := fields.Get(i)
		name := prefix + string(field.Name())
		if isNested(field) {
			if m.Has(field) {
				err = p.fields(out, name+".", m.Get(field).Message())
			}
		} else if text := p.text(m, field); text != "" {
			_, err = fmt.Fprintf(out, "%s\t%s\n", name, strings.NewReplacer("\t", "    ", "\n", "\n\t").Replace(markdown.Clean(text)))
		}
	}
	return err
}
