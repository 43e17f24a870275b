package sign_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/outgoing/sign"
)

var update = flag.Bool("update", false, "write the test vectors")

const (
	vectorFile   = "../../../docs/api/webhook-test-vectors.json"
	subscription = "0192f0c1-0000-7000-8000-00000000000a"
	eventID      = "0192f0c1-0000-7000-8000-0000000000e1"
)

type derivation struct {
	Master       string `json:"master_hex"`
	Subscription string `json:"subscription_id"`
	Generation   int32  `json:"generation"`
	Derived      string `json:"derived_hex"`
}

type signature struct {
	Name       string   `json:"name"`
	ID         string   `json:"webhook_id"`
	Timestamp  int64    `json:"timestamp"`
	Body       string   `json:"body"`
	Seeds      []string `json:"ed25519_seed_base64"`
	PublicKeys []string `json:"public_key"`
	RawKeys    []string `json:"raw_public_key"`
	Secrets    []string `json:"hmac_secrets"`
	Header     string   `json:"signature_header"`
}

// TestWriteWebhookTestVectors holds the published vectors to the signer, and writes them with -update.
func TestWriteWebhookTestVectors(t *testing.T) {
	var file struct {
		Derivations []derivation `json:"derivations"`
		Signatures  []signature  `json:"signatures"`
	}
	master := secret.Key([]byte("EXAMPLE master key of 32 bytes.."))
	for _, generation := range []int32{1, 2, 10} {
		derived := sign.Derive(master, ids.Of(subscription), generation)
		mac := hmac.New(sha256.New, master[:])
		fmt.Fprint(mac, "webhook-v1:", subscription, ":", generation)
		if !bytes.Equal(derived, mac.Sum(nil)) {
			t.Errorf("generation %d is not derived as documented", generation)
		}
		file.Derivations = append(file.Derivations, derivation{master.Hex().Reveal(), subscription, generation, hex.EncodeToString(derived)})
	}
	file.Signatures = []signature{
		signed(t, "public key alone", "Disk is full", []int{1}, nil),
		signed(t, "public key and secret", "Disk is full", []int{1}, []int{1}),
		signed(t, "during a rotation of the key", "Disk is full", []int{2, 1}, []int{1}),
		signed(t, "during a rotation of the secret", "Disk is full", []int{1}, []int{2, 1}),
		signed(t, "text beyond ASCII, with escapes", `Café ☕ 警报 🔥 \"a.b\"\n`, []int{2, 1}, []int{2, 1}),
	}

	want, err := json.MarshalIndent(file, "", "  ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(vectorFile, want, 0o644)
	}
	if got, _ := os.ReadFile(vectorFile); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the signer no longer makes %s (%v)", vectorFile, err)
	}
}

func signed(t *testing.T, name, text string, keys, secrets []int) signature {
	decode := func(text string) []byte {
		raw, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			t.Fatal(err)
		}
		return raw
	}
	s := signature{Name: name, ID: eventID, Timestamp: 1790000000, Secrets: []string{}}
	s.Body = `{"id":"` + eventID + `","seq":"7","type":"message.created","payload":{"message":{"content_md":"` + text + `"}},"subscription_id":"` + subscription + `"}`
	var set sign.Set
	for _, n := range keys {
		seed := fmt.Sprint("EXAMPLEseed", n, strings.Repeat("A", 31), "=")
		key := ed25519.NewKeyFromSeed(decode(seed))
		public := key.Public().(ed25519.PublicKey)
		set.Ed25519, s.Seeds = append(set.Ed25519, key), append(s.Seeds, seed)
		s.PublicKeys, s.RawKeys = append(s.PublicKeys, sign.PublicKey(public)), append(s.RawKeys, sign.RawPublicKey(public))
	}
	for _, n := range secrets {
		key := decode(fmt.Sprint("EXAMPLEvect", n))
		set.HMAC, s.Secrets = append(set.HMAC, key), append(s.Secrets, sign.Secret(key).Reveal())
	}
	s.Header = set.Header(append(sign.AppendPrefix(nil, s.ID, time.Unix(s.Timestamp, 0)), s.Body...))
	return s
}
