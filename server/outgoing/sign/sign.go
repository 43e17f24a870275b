// Package sign makes the signatures of Standard Webhooks: v1a with Ed25519, and v1 with HMAC-SHA-256.
// Package verify is its counterpart for receivers.
package sign

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strconv"
	"time"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
)

// Set is the keys that sign a delivery, in the order of their signatures.
type Set struct {
	Ed25519 []ed25519.PrivateKey
	HMAC    [][]byte
}

// AppendPrefix appends what precedes the body in the signed content.
func AppendPrefix(to []byte, webhookID string, at time.Time) []byte {
	to = append(append(to, webhookID...), '.')
	return append(strconv.AppendInt(to, at.Unix(), 10), '.')
}

// Header returns the webhook-signature of content, which is [AppendPrefix] and then the body.
func (s Set) Header(content []byte) string {
	header := make([]byte, 0, 160)
	add := func(scheme string, signature []byte) {
		if len(header) > 0 {
			header = append(header, ' ')
		}
		header = base64.StdEncoding.AppendEncode(append(header, scheme...), signature)
	}
	for _, key := range s.Ed25519 {
		add("v1a,", ed25519.Sign(key, content))
	}
	for _, key := range s.HMAC {
		mac := hmac.New(sha256.New, key)
		mac.Write(content)
		add("v1,", mac.Sum(nil))
	}
	return string(header)
}

// Derive returns the HMAC key of one generation of a subscription. It is never stored.
func Derive(master secret.Key, subscription ids.ID, generation int32) []byte {
	key := master.MAC(fmt.Appendf(nil, "webhook-v1:%s:%d", subscription, generation))
	return key[:]
}

// Secret returns an HMAC key as a receiver is given it.
func Secret(key []byte) secret.Text {
	return secret.Text("whsec_" + base64.StdEncoding.EncodeToString(key))
}

// PublicKey returns the published form of key, which wraps its SubjectPublicKeyInfo.
func PublicKey(key ed25519.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key) // It fails only for other types of key.
	return published(der)
}

// RawPublicKey returns key for the verifiers that take its bare bytes.
func RawPublicKey(key ed25519.PublicKey) string { return published(key) }

func published(key []byte) string { return "whpk_" + base64.StdEncoding.EncodeToString(key) }
