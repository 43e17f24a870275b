// Package token draws and checks bearer tokens: bothy_<kind>_<43 random characters>_<checksum>.
//
// The checksum lets a secret scanner, and the server, reject a mistyped token without a look-up.
package token

import (
	"bytes"
	"crypto/rand"
	"hash/crc32"
	"slices"
	"strings"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/secret"
)

const (
	alphabet       = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	prefix         = "bothy_"
	kindLength     = 3
	randomLength   = 43 // 256 bits
	checksumLength = 6
	randomStart    = len(prefix) + kindLength + 1
	length         = randomStart + randomLength + 1 + checksumLength
)

var kinds = []db.TokenKind{db.TokenKindSes, db.TokenKindPat, db.TokenKindApp, db.TokenKindAgt, db.TokenKindWhi}

// Hash is all that is stored of a token: its HMAC-SHA-256 under the pepper.
type Hash [32]byte

// New draws a token of the given kind.
func New(pepper secret.Key, kind db.TokenKind) (secret.Text, Hash) {
	random := make([]byte, 0, randomLength)
	for b := make([]byte, 1); len(random) < randomLength; {
		_, _ = rand.Read(b)
		if n := int(b[0] % 64); n < len(alphabet) { // Dropping the rest keeps every character equally likely.
			random = append(random, alphabet[n])
		}
	}
	sum := checksum(random)
	text := prefix + string(kind) + "_" + string(random) + "_" + string(sum[:])
	return secret.Text(text), pepper.MAC([]byte(text))
}

// Check returns the kind and hash of a token, and whether it is well-formed.
func Check(pepper secret.Key, token secret.Text) (db.TokenKind, Hash, bool) {
	text := token.Reveal()
	if len(text) != length || !strings.HasPrefix(text, prefix) || text[randomStart-1] != '_' {
		return "", Hash{}, false
	}
	raw := []byte(text)
	random, rest := raw[randomStart:randomStart+randomLength], text[randomStart+randomLength:]
	if sum := checksum(random); rest[0] != '_' || rest[1:] != string(sum[:]) {
		return "", Hash{}, false
	}
	kind := db.TokenKind(text[len(prefix) : randomStart-1])
	if !slices.Contains(kinds, kind) || len(bytes.Trim(random, alphabet)) > 0 {
		return "", Hash{}, false
	}
	return kind, pepper.MAC(raw), true
}

func checksum(random []byte) (digits [checksumLength]byte) {
	sum := crc32.ChecksumIEEE(random)
	for i := checksumLength - 1; i >= 0; i-- {
		digits[i] = alphabet[sum%uint32(len(alphabet))]
		sum /= uint32(len(alphabet))
	}
	return digits
}
