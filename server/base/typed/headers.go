package typed

import (
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// AddHeaders reads lines of "Name: value" into a request's map, and passes over blank lines and comments.
// A value may be a secret, so the error names only the line.
func AddHeaders(headers protoreflect.Map, text string) error {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		if !found {
			return fmt.Errorf("line %d: write a header as Name: value", i+1)
		}
		key := protoreflect.ValueOfString(http.CanonicalHeaderKey(strings.TrimSpace(name))).MapKey()
		if headers.Has(key) {
			return fmt.Errorf("line %d: this header was given before. Give it once", i+1)
		}
		headers.Set(key, protoreflect.ValueOfString(strings.TrimSpace(value)))
	}
	return nil
}
