package format

import (
	"cmp"
	"slices"
	"strings"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
)

// maxLabelChars keeps a label that holds a log or a stack trace from pushing out those after it.
const maxLabelChars = 1000

type label struct{ name, value string }

func compareLabels(a, b label) int {
	if order := cmp.Compare(a.name, b.name); order != 0 {
		return order
	}
	return cmp.Compare(a.value, b.value)
}

// labels are sorted by compareLabels.
type labels []label

func readLabels(object loose.Value) labels {
	count := 0
	for range object.Members() {
		count++
	}
	list := make(labels, 0, count)
	for name, value := range object.Members() {
		if value.Present() {
			list = append(list, label{name.Text(), value.Text()})
		}
	}
	slices.SortFunc(list, compareLabels)
	return list
}

func (list labels) has(l label) bool {
	_, found := slices.BinarySearchFunc(list, l, compareLabels)
	return found
}

func (list labels) without(drop func(label) bool) labels {
	return slices.DeleteFunc(slices.Clone(list), drop)
}

// join gives the labels as Markdown.
func (list labels) join(separator string) string {
	var b strings.Builder
	for i, l := range list {
		if i > 0 {
			b.WriteString(separator)
		}
		b.WriteString(markdown.EscapeAll(l.name))
		b.WriteByte('=')
		b.WriteString(markdown.EscapeAll(l.value))
	}
	return b.String()
}

// line gives the labels as Markdown for a line of their own.
func (list labels) line() string {
	clipped := make(labels, len(list))
	for i, l := range list {
		clipped[i] = label{l.name, markdown.Clip(l.value, maxLabelChars)}
	}
	return clipped.join(", ")
}
