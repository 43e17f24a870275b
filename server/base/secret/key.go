package secret

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"
)

// Key is the token pepper or the webhook master key. Printing, logging or marshalling it gives
// "[redacted]".
type Key [32]byte

// ErrOpen means that sealed data was altered, or was sealed under another key or purpose.
var ErrOpen = errors.New("secret: the data is damaged or was sealed under another key")

// NewKey returns a random key.
func NewKey() Key {
	var k Key
	_, _ = rand.Read(k[:]) // It never fails.
	return k
}

// Format hides the key from every fmt verb.
func (Key) Format(f fmt.State, verb rune) { Text("").Format(f, verb) }

// MarshalText hides the key from slog and from encoders.
func (Key) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// Hex returns the key in the form that [Load] reads.
func (k Key) Hex() Text { return Text(hex.EncodeToString(k[:])) }

// MAC returns the HMAC-SHA-256 of data under the key itself.
func (k Key) MAC(data []byte) [32]byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write(data)
	return [32]byte(mac.Sum(nil))
}

// Fingerprint identifies the key without revealing it, so it may be stored beside what the key protects.
func (k Key) Fingerprint() []byte { return k.derive("fingerprint") }

// Seal encrypts and authenticates plain under a key derived for purpose. XChaCha20-Poly1305 has a
// nonce long enough to be random however often a key is used.
func (k Key) Seal(purpose string, plain []byte) []byte {
	aead := must(chacha20poly1305.NewX(k.derive("seal/" + purpose)))
	nonce := make([]byte, aead.NonceSize(), aead.NonceSize()+len(plain)+aead.Overhead())
	_, _ = rand.Read(nonce)
	return aead.Seal(nonce, nonce, plain, nil)
}

// Open reverses [Key.Seal]. Its only error is [ErrOpen].
func (k Key) Open(purpose string, sealed []byte) ([]byte, error) {
	aead := must(chacha20poly1305.NewX(k.derive("seal/" + purpose)))
	if len(sealed) < aead.NonceSize() {
		return nil, ErrOpen
	}
	plain, err := aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], nil)
	if err != nil {
		return nil, ErrOpen
	}
	return plain, nil
}

// derive includes HKDF's extract step, so that no result of [Key.MAC] can be a derived key.
func (k Key) derive(label string) []byte {
	return must(hkdf.Key(sha256.New, k[:], nil, "bothy/"+label, len(k)))
}

// must is for constructors that fail only on a wrong key length, which the type rules out.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
