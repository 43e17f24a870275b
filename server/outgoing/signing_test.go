package outgoing_test

import (
	"bytes"
	"crypto/ed25519"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/bothy/server/outgoing"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/outgoing/verify"
	"example.com/bothy/server/servertest"
)

func (s subscription) check(r outgoingtest.Request, key string) error {
	verifier, err := verify.New(s.id, key)
	if err != nil {
		return err
	}
	verifier.Now = s.Clock.Now
	return verifier.Verify(r.Header, r.Body)
}

func (s subscription) verifies(r outgoingtest.Request, key string) {
	s.t.Helper()
	if err := s.check(r, key); err != nil {
		s.t.Error(err)
	}
}

// nextIsSignedBy posts, and holds the signatures of the delivery to keys, one for one and in order.
func (s subscription) nextIsSignedBy(keys ...string) {
	s.t.Helper()
	before := len(s.receiver.Requests())
	s.post("signed")
	r := s.receiver.Wait(before + 1)[before]
	signatures := strings.Split(r.Header.Get("Webhook-Signature"), " ")
	if len(signatures) != len(keys) {
		s.t.Fatalf("got %q, want %d signatures", signatures, len(keys))
	}
	r.Header = r.Header.Clone()
	for i, key := range keys {
		r.Header.Set("Webhook-Signature", signatures[i])
		s.verifies(r, key)
	}
}

func (w *world) keys() servertest.Answer {
	w.t.Helper()
	return w.Anonymous().Get("/instance/webhook-keys").Want(http.StatusOK)
}

func TestRotatingASecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s, public := w.subscribe(nil), w.keys().Text("keys.0.public_key")
	s.nextIsSignedBy(public, s.secret)
	second := s.patch(J{"rotate_hmac_secret": true}).Want(http.StatusOK).Text("hmac_secret")
	s.nextIsSignedBy(public, second, s.secret)
	w.Clock.Advance(w.Config.Webhook.SecretRotationOverlap)
	s.nextIsSignedBy(public, second)
	s.patch(J{"enable_hmac": true}).Want(http.StatusOK).Has("hmac_secret", "")
	s.patch(J{"enable_hmac": false}).Want(http.StatusOK)
	s.nextIsSignedBy(public)
	third := s.patch(J{"enable_hmac": true}).Want(http.StatusOK).Text("hmac_secret")
	if s.nextIsSignedBy(public, third); third == second || second == s.secret {
		t.Error("a secret was given out twice")
	}
}

func TestRotatingTheSigningKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(J{"enable_hmac": false})
	first := w.keys().Has("keys.#.state", `["active"]`)
	if got := first.Header.Values("Cache-Control"); !slices.Equal(got, []string{"public, max-age=300"}) {
		t.Errorf("Cache-Control: %q", got)
	}
	old := first.Text("keys.0.raw_public_key")
	rotate := func(emergency bool) servertest.Answer {
		return w.Owner().Post("/signing-keys/rotate", J{"emergency": emergency}).Want(http.StatusOK)
	}
	next := rotate(false).Has("keys.#.state", `["next","active"]`, "keys.#.not_after", "[]")
	rotate(false).Has("keys.#.kid", next.Text("keys.#.kid"))
	w.audited(1, "signing_key.rotate", J{"no_change": true})
	s.nextIsSignedBy(old)

	w.Clock.Advance(outgoing.KeyCacheLifetime)
	w.keys().Has("keys.#.state", `["active","retiring"]`, "keys.#.not_after|#", "1")
	w.Owner().Get(s.path).Has("signing_key_kid", first.Text("keys.0.kid"))
	s.nextIsSignedBy(next.Text("keys.0.public_key"), old)
	s.becomes("signing_key_kid", next.Text("keys.0.kid"))
	w.Clock.Advance(w.Config.Webhook.SecretRotationOverlap)
	w.keys().Has("keys.#.state", `["active"]`)
	s.nextIsSignedBy(next.Text("keys.0.public_key"))

	rotate(false)
	s.nextIsSignedBy(rotate(true).Has("keys.#.state", `["active"]`).Text("keys.0.public_key"))

	var public, sealed []byte
	if err := w.DB.QueryRow(t.Context(), "SELECT public_key, sealed FROM signing_keys").Scan(&public, &sealed); err != nil {
		t.Fatal(err)
	}
	for i := 0; i+ed25519.SeedSize <= len(sealed); i++ {
		if bytes.HasSuffix(ed25519.NewKeyFromSeed(sealed[i:i+ed25519.SeedSize]), public) {
			t.Error("the private key is stored in the clear")
		}
	}
}
