package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/knadh/koanf/maps"
	"go.yaml.in/yaml/v3"
)

// fileParser is a koanf parser for YAML that keeps each value as it was typed. The stock one would
// read 010 as 8, drop a second document, and let a dotted key and its nested twin race.
type fileParser struct {
	path string
	keys []key
}

// Marshal is part of koanf's interface; settings are never written.
func (fileParser) Marshal(map[string]any) ([]byte, error) { return nil, errors.ErrUnsupported }

// An unquoted value that begins with * is an alias to YAML, whose error would repeat it.
var quoted = regexp.MustCompile(`'[^']{2,}'`)

// Unmarshal returns the nested settings, each a string or a []string.
func (p fileParser) Unmarshal(data []byte) (map[string]any, error) {
	f := file{fileParser: p, values: map[string]any{}, lines: map[string]int{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return maps.Unflatten(f.values, "."), errors.Join(f.mistakes...)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s (save as UTF-8, use plain spaces rather than tabs or no-break spaces, and quote values that begin with *, [ or another symbol)",
				p.path, quoted.ReplaceAllString(err.Error(), "..."))
		}
		f.section("", document.Content[0])
	}
}

// file collects the settings and mistakes of one file.
type file struct {
	fileParser
	values   map[string]any
	lines    map[string]int
	mistakes []error
}

func (f *file) fail(at *yaml.Node, mistake string) {
	f.mistakes = append(f.mistakes, fmt.Errorf("%s:%d: %s", f.path, at.Line, mistake))
}

// section reads the keys below prefix, which is empty or ends in a dot.
func (f *file) section(prefix string, node *yaml.Node) {
	if isNull(node) {
		return
	}
	if node.Kind != yaml.MappingNode {
		f.fail(node, `expected lines of the form "`+prefix+`key: value", with a space after the colon`)
		return
	}
	for pair := range slices.Chunk(node.Content, 2) {
		at, value := pair[0], resolve(pair[1])
		name := prefix + at.Value
		if i := slices.IndexFunc(f.keys, func(k key) bool { return k.name == name }); i >= 0 {
			f.setting(f.keys[i], at, value)
		} else if slices.ContainsFunc(f.keys, func(k key) bool { return strings.HasPrefix(k.name, name+".") }) {
			f.section(name+".", value)
		} else {
			f.fail(at, unknown("key", name, f.names()))
		}
	}
}

func (f *file) setting(k key, at, value *yaml.Node) {
	if line, seen := f.lines[k.name]; seen {
		f.fail(at, fmt.Sprintf("%s is set on line %d already; remove one", k.name, line))
		return
	}
	f.lines[k.name] = at.Line
	switch {
	case isNull(value):
	case value.Kind == yaml.ScalarNode:
		f.values[k.name] = value.Value
	case value.Kind == yaml.SequenceNode && k.setList != nil:
		texts := make([]string, len(value.Content))
		for i, entry := range value.Content {
			if entry = resolve(entry); entry.Kind != yaml.ScalarNode {
				f.fail(entry, "each entry of "+k.name+" must be a single value; put it in quotes")
			}
			texts[i] = entry.Value
		}
		f.values[k.name] = texts
	default:
		f.fail(at, k.name+" takes a value, not nested keys or entries; check the indentation, or put the value in quotes")
	}
}

// names lists every key and every section.
func (f *file) names() []string {
	var names []string
	for _, k := range f.keys {
		for i, r := range k.name + "." {
			if r == '.' {
				names = append(names, k.name[:i])
			}
		}
	}
	return names
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
