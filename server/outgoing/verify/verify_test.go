package verify_test

import (
	"encoding/json"
	"errors"
	"go/build"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/bothy/server/outgoing/verify"
)

const subscription = "0192f0c1-0000-7000-8000-00000000000a"

type vector struct {
	Name       string   `json:"name"`
	ID         string   `json:"webhook_id"`
	Timestamp  int64    `json:"timestamp"`
	Body       string   `json:"body"`
	PublicKeys []string `json:"public_key"`
	RawKeys    []string `json:"raw_public_key"`
	Secrets    []string `json:"hmac_secrets"`
	Signature  string   `json:"signature_header"`
}

func vectors(t testing.TB) []vector {
	content, err := os.ReadFile("../../../docs/api/webhook-test-vectors.json")
	var file struct{ Signatures []vector }
	if err := errors.Join(err, json.Unmarshal(content, &file)); err != nil || len(file.Signatures) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	return file.Signatures
}

func (v vector) header() http.Header {
	return http.Header{"Webhook-Id": {v.ID}, "Webhook-Timestamp": {strconv.FormatInt(v.Timestamp, 10)}, "Webhook-Signature": {v.Signature}}
}

func (v vector) verifier(t testing.TB, subscription string, keys ...string) *verify.Verifier {
	verifier, err := verify.New(subscription, keys...)
	if err != nil {
		t.Fatal(err)
	}
	verifier.Now = func() time.Time { return time.Unix(v.Timestamp, 0) }
	return verifier
}

func TestEachKeyOfEachVectorVerifiesItAndNothingElse(t *testing.T) {
	for _, v := range vectors(t) {
		for _, key := range slices.Concat(v.PublicKeys, v.RawKeys, v.Secrets) {
			verifier := v.verifier(t, subscription, key+"\n")
			check := func(what string, want error, change func(*vector)) {
				changed := v
				change(&changed)
				if got := verifier.Verify(changed.header(), []byte(changed.Body)); !errors.Is(got, want) {
					t.Errorf("%s, %s, %s: got %v, want %v", v.Name, key, what, got, want)
				}
			}
			check("as it is", nil, func(*vector) {})
			check("an unknown scheme first", nil, func(v *vector) { v.Signature = "v9,AAAA v1,! " + v.Signature })
			check("another body", verify.ErrSignature, func(v *vector) { v.Body += " " })
			check("another id", verify.ErrSignature, func(v *vector) { v.ID += "0" })
			check("another time", verify.ErrSignature, func(v *vector) { v.Timestamp++ })
			check("schemes swapped", verify.ErrSignature, func(v *vector) { v.Signature = strings.NewReplacer("v1a,", "v1,", "v1,", "v1a,").Replace(v.Signature) })
			check("old", verify.ErrTimestamp, func(v *vector) { v.Timestamp -= 301 })
			check("early", verify.ErrTimestamp, func(v *vector) { v.Timestamp += 301 })
			check("no signature", verify.ErrHeaders, func(v *vector) { v.Signature = "" })
			check("no id", verify.ErrHeaders, func(v *vector) { v.ID = "" })
			check("a flood of signatures", verify.ErrHeaders, func(v *vector) { v.Signature += strings.Repeat(" v1a,AAAA", 40) })
			if err := v.verifier(t, "another", key).Verify(v.header(), []byte(v.Body)); !errors.Is(err, verify.ErrSubscription) {
				t.Errorf("%s for another subscription: %v", v.Name, err)
			}
		}
	}
}

func TestBadKeysAreRefusedWithoutBeingQuoted(t *testing.T) {
	for _, key := range []string{"", "EXAMPLEvect1", "whsec_", "whsec_EXAMPLE!", "whpk_EXAMPLEvect1", "whsk_EXAMPLEvect1"} {
		if _, err := verify.New(subscription, key); err == nil || strings.Contains(err.Error(), "EXAMPLE") {
			t.Errorf("%q: %v", key, err)
		}
	}
	if _, err := verify.New("", "whsec_EXAMPLEvect1"); err == nil {
		t.Error("a verifier was made without a subscription")
	}
}

func TestOnlyTheStandardLibraryIsImported(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil || slices.ContainsFunc(pkg.Imports, func(path string) bool { return strings.Contains(path, ".") }) {
		t.Errorf("%v, %v", pkg.Imports, err)
	}
}

func FuzzOnlyTheSignedContentPasses(f *testing.F) {
	v := vectors(f)[1]
	verifier := v.verifier(f, subscription, slices.Concat(v.PublicKeys, v.Secrets)...)
	timestamp := strconv.FormatInt(v.Timestamp, 10)
	f.Add(v.ID, timestamp, v.Signature, v.Body)
	f.Fuzz(func(t *testing.T, id, at, signature, body string) {
		_, _ = verify.New(id, signature)
		err := verifier.Verify(http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {at}, "Webhook-Signature": {signature}}, []byte(body))
		if err == nil && (id != v.ID || at != timestamp || body != v.Body) {
			t.Error("other content passed")
		}
	})
}
