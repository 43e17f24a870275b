package format

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/incoming/format/loose"
)

// maxDefects keeps the answer to a large, wrong body small.
const maxDefects = 8

// defects collects what is wrong with a body, so that one answer names it all.
type defects []fault.Field

func (d *defects) add(pointer string, code fault.FieldCode, detail string) {
	if len(*d) < maxDefects {
		*d = append(*d, fault.Field{Pointer: pointer, Code: code, Detail: detail})
	}
}

func (d *defects) has(pointer string) bool {
	return slices.ContainsFunc(*d, func(f fault.Field) bool { return f.Pointer == pointer })
}

func (d *defects) err() error {
	if len(*d) == 0 {
		return nil
	}
	return fault.AtFields(*d...)
}

// pointerTo gives the JSON pointer to a member whose name the sender chose.
func pointerTo(parent, name string) string {
	return parent + string(jsontext.Pointer("").AppendToken(quotable(name)))
}

// firstMember gives the first member of object that has one of the names and is not null.
func firstMember(object loose.Value, names []string) string {
	for name, value := range object.Members() {
		if i := slices.IndexFunc(names, name.Is); i >= 0 && value.Present() {
			return names[i]
		}
	}
	return ""
}
