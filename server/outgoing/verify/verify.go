// Package verify checks that a request is a delivery from a Bothy instance. It is for receivers, and needs
// only the standard library.
//
// It knows both schemes of signature: v1, with a subscription's secret, and v1a, with the instance's
// public keys.
package verify

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultTolerance is how far a timestamp may be from the receiver's clock, unless a [Verifier] says otherwise.
const DefaultTolerance = 5 * time.Minute

// maxSignatures bounds the work that a stranger can cause.
const maxSignatures = 32

// The reasons to refuse a request.
var (
	ErrHeaders      = errors.New("verify: webhook-id, webhook-timestamp or webhook-signature is missing or malformed")
	ErrTimestamp    = errors.New("verify: the timestamp is too far from this clock")
	ErrSignature    = errors.New("verify: no signature matches")
	ErrSubscription = errors.New("verify: the delivery was made for another subscription")
)

// Verifier checks the deliveries of one subscription. It is safe for concurrent use.
type Verifier struct {
	// Tolerance bounds how long a captured request can be sent again.
	Tolerance time.Duration
	// Now is the clock.
	Now func() time.Time

	subscription string
	secrets      [][]byte
	publicKeys   []ed25519.PublicKey
}

// New returns a verifier that accepts a signature by any of keys. Each is a secret (whsec_...) or a public
// key (whpk_...) in either published form.
//
// The public keys sign for every subscription of an instance, so the id of yours is needed too. Without
// it, another receiver could pass its own deliveries on to you.
func New(subscriptionID string, keys ...string) (*Verifier, error) {
	v := &Verifier{Tolerance: DefaultTolerance, Now: time.Now, subscription: strings.TrimSpace(subscriptionID)}
	if v.subscription == "" || len(keys) == 0 {
		return nil, errors.New("verify: give the id of the subscription and at least one key")
	}
	for i, key := range keys {
		if !v.add(strings.TrimSpace(key)) {
			return nil, fmt.Errorf("verify: key %d is neither a whole whsec_ secret nor a whole whpk_ public key", i+1)
		}
	}
	return v, nil
}

func (v *Verifier) add(key string) bool {
	kind, encoded, _ := strings.Cut(key, "_")
	raw, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case err != nil || len(raw) == 0:
		return false
	case kind == "whsec":
		v.secrets = append(v.secrets, raw)
		return true
	case kind != "whpk":
		return false
	}
	public, ok := ed25519.PublicKey(raw), true
	if len(raw) != ed25519.PublicKeySize {
		parsed, _ := x509.ParsePKIXPublicKey(raw)
		public, ok = parsed.(ed25519.PublicKey)
	}
	v.publicKeys = append(v.publicKeys, public)
	return ok
}

// Verify returns nil if header and body, which must be the bytes as they came, are a recent delivery for
// the subscription. A delivery may come more than once; its webhook-id is then the same.
func (v *Verifier) Verify(header http.Header, body []byte) error {
	id, timestamp := header.Get("Webhook-Id"), header.Get("Webhook-Timestamp")
	signatures := strings.Fields(header.Get("Webhook-Signature"))
	seconds, err := strconv.ParseInt(timestamp, 10, 40)
	if err != nil || id == "" || strings.Contains(id, ".") || len(signatures) == 0 || len(signatures) > maxSignatures {
		return ErrHeaders
	}
	if v.Now().Sub(time.Unix(seconds, 0)).Abs() > v.Tolerance {
		return ErrTimestamp
	}
	content := slices.Concat([]byte(id+"."+timestamp+"."), body)
	if !slices.ContainsFunc(signatures, func(s string) bool { return v.matches(s, content) }) {
		return ErrSignature
	}
	var envelope struct {
		Subscription string `json:"subscription_id"`
	}
	if json.Unmarshal(body, &envelope) != nil || !strings.EqualFold(envelope.Subscription, v.subscription) {
		return ErrSubscription
	}
	return nil
}

func (v *Verifier) matches(entry string, content []byte) bool {
	scheme, encoded, _ := strings.Cut(entry, ",")
	signature, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case err == nil && scheme == "v1":
		return slices.ContainsFunc(v.secrets, func(secret []byte) bool {
			mac := hmac.New(sha256.New, secret)
			mac.Write(content)
			return hmac.Equal(mac.Sum(nil), signature)
		})
	case err == nil && scheme == "v1a":
		return slices.ContainsFunc(v.publicKeys, func(key ed25519.PublicKey) bool { return ed25519.Verify(key, content, signature) })
	}
	return false
}
