package token_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/identity/token"
	"example.com/bothy/server/base/secret"
)

const example = "bothy_whi_EXAMPLE000000000000000000000000000000000000_2WwD3e"

var (
	pepper = secret.NewKey()
	shape  = regexp.MustCompile(`^bothy_(ses|pat|app|agt|whi)_[0-9A-Za-z]{43}_[0-9A-Za-z]{6}$`)
)

func TestTheExampleIsWellFormed(t *testing.T) {
	mac := hmac.New(sha256.New, pepper[:])
	mac.Write([]byte(example))
	if kind, hash, ok := token.Check(pepper, example); !ok || kind != db.TokenKindWhi || !hmac.Equal(hash[:], mac.Sum(nil)) {
		t.Errorf("got %q, %x, %v", kind, hash, ok)
	}
}

func TestATokenChecksAndNoTypoDoes(t *testing.T) {
	kinds := []db.TokenKind{db.TokenKindSes, db.TokenKindPat, db.TokenKindApp, db.TokenKindAgt, db.TokenKindWhi}
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom(kinds).Draw(t, "kind")
		text, hash := token.New(pepper, kind)
		if gotKind, gotHash, ok := token.Check(pepper, text); !ok || gotKind != kind || gotHash != hash || !shape.MatchString(text.Reveal()) {
			t.Fatalf("%s does not check", text.Reveal())
		}

		typo := []byte(text.Reveal())
		typo[rapid.IntRange(0, len(typo)-1).Draw(t, "place")] ^= rapid.ByteMin(1).Draw(t, "bits")
		// The checksum leaves the kind out, so one kind can turn into another. Its hash differs.
		if gotKind, gotHash, ok := token.Check(pepper, secret.Text(typo)); ok && (gotKind == kind || gotHash == hash) {
			t.Fatalf("%q passes for %s", typo, text.Reveal())
		}
	})
}

func FuzzCheck(f *testing.F) {
	for _, seed := range []string{example, example + "\n", example[:59], "bothy_xyz" + example[9:], "bothy____", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, ok := token.Check(pepper, secret.Text(text)); ok && !shape.MatchString(text) {
			t.Errorf("%q passes", text)
		}
	})
}
