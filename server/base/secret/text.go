// Package secret holds the values that must never be printed, and the two keys of an instance.
package secret

import (
	"fmt"
	"io"
)

const redacted = "[redacted]"

// Text is a password, token or key. Printing, logging or marshalling it gives "[redacted]".
type Text string

// Reveal returns the value itself.
func (t Text) Reveal() string { return string(t) }

// Format hides the value from every fmt verb.
func (Text) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText hides the value from slog and from encoders.
func (Text) MarshalText() ([]byte, error) { return []byte(redacted), nil }
