package secret

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

const (
	fileRef = "file:"
	envRef  = "env:"
)

// errRef leaves the reference out, because the usual mistake is to give the key in its place.
var errRef = errors.New("a key reference must be file:PATH or env:NAME")

// ValidRef reports whether ref has the form file:PATH or env:NAME.
func ValidRef(ref string) bool {
	scheme, target, _ := strings.Cut(ref, ":")
	_, isKey := parseKey(target)
	return (scheme+":" == fileRef || scheme+":" == envRef) && target != "" && !isKey
}

// Load reads the hexadecimal key that ref points to: file:PATH or env:NAME. For a missing file, and
// only then, the error is [fs.ErrNotExist].
func Load(ref string) (Key, error) {
	if !ValidRef(ref) {
		return Key{}, errRef
	}
	var text string
	if path, ok := strings.CutPrefix(ref, fileRef); ok {
		data, err := os.ReadFile(path)
		if err != nil {
			return Key{}, fmt.Errorf("read key: %w", err)
		}
		text = string(data)
	} else if text = os.Getenv(strings.TrimPrefix(ref, envRef)); text == "" {
		return Key{}, fmt.Errorf("%s is not set; give it a key as made by `openssl rand -hex 32`", ref)
	}
	key, ok := parseKey(text)
	if !ok {
		return Key{}, fmt.Errorf("%s must hold 64 hexadecimal digits and nothing else, as made by `openssl rand -hex 32`", ref)
	}
	return key, nil
}

func parseKey(text string) (Key, bool) {
	raw, err := hex.DecodeString(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")))
	if err != nil || len(raw) != len(Key{}) {
		return Key{}, false
	}
	return Key(raw), true
}

// Generate stores a new key in the file that ref names and returns it. If the file exists, as it
// does for the loser of a race between nodes, Generate returns the key that is there.
func Generate(ref string) (Key, error) {
	path, ok := strings.CutPrefix(ref, fileRef)
	if !ok || !ValidRef(ref) {
		return Key{}, errors.New("a key can be generated only for a reference of the form file:PATH")
	}
	if key, err := Load(ref); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	// Unlike a rename, a link fails if its name is taken.
	if err := publish(path, NewKey().Hex(), os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
		return Key{}, err
	}
	return Load(ref)
}
