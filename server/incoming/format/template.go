package format

import (
	"net/http"

	"example.com/bothy/server/fault"
)

// Program is a checked template. It is safe for concurrent use.
type Program struct{}

// Compile checks a template. For now it refuses every one.
func Compile(string) (*Program, error) {
	return nil, fault.At("/template", fault.Invalid, "This build has no templates.")
}

func (p Parser) template(*Program, body, http.Header) (Message, error) {
	return Message{}, fault.At("", TemplateFailed, "This build has no templates.")
}
