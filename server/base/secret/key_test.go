package secret_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"example.com/bothy/server/base/secret"
)

var example = secret.Key([]byte("EXAMPLE-EXAMPLE-EXAMPLE-EXAMPLE-"))

func TestKeyPrintsRedacted(t *testing.T) {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %x %d %#v %+v %s", example, example, example, example, struct{ K *secret.Key }{&example}, example.Hex())
	_ = json.NewEncoder(&out).Encode(example)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "key", example)
	if got := strings.Count(out.String(), "[redacted]"); got != 8 {
		t.Errorf("%d of 8 are redacted: %s", got, &out)
	}
}

// HMAC pads a short key with zeros, so the second case of RFC 4231 applies.
func TestMACIsPlainHMAC(t *testing.T) {
	mac := secret.Key{'J', 'e', 'f', 'e'}.MAC([]byte("what do ya want for nothing?"))
	if got := hex.EncodeToString(mac[:]); got != "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843" {
		t.Error(got)
	}
}

// Databases hold fingerprints, so the derivation can never change. The value is from `openssl kdf`.
func TestFingerprintIsStable(t *testing.T) {
	if got := hex.EncodeToString(example.Fingerprint()); got != "008a0461ab43e5d7e5072fceec92679fe338fe76386cc11bf8e0edc4c813e40e" {
		t.Error(got)
	}
}

func TestSealOpensOnlyUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain := rapid.SliceOf(rapid.Byte()).Draw(t, "plain")
		sealed := example.Seal("totp", plain)
		if got, err := example.Open("totp", sealed); err != nil || !bytes.Equal(got, plain) {
			t.Fatalf("opened %x, %v", got, err)
		}
		if bytes.Equal(sealed, example.Seal("totp", plain)) {
			t.Fatal("the nonce repeats")
		}
		at := rapid.IntRange(0, len(sealed)-1).Draw(t, "at")
		flipped := slices.Clone(sealed)
		flipped[at] ^= 1
		refuse := func(_ []byte, err error) {
			if !errors.Is(err, secret.ErrOpen) {
				t.Fatalf("got %v", err)
			}
		}
		refuse(example.Open("totp", flipped))
		refuse(example.Open("totp", sealed[:at]))
		refuse(example.Open("headers", sealed))
		refuse(secret.NewKey().Open("totp", sealed))
	})
}

func TestLoad(t *testing.T) {
	digits, path := example.Hex().Reveal(), filepath.Join(t.TempDir(), "key")
	for content, valid := range map[string]bool{
		digits: true, " " + digits + "\r\n": true, "\uFEFF" + strings.ToUpper(digits): true,
		"": false, digits[2:]: false, digits + "00": false, digits[1:] + "g": false,
	} {
		t.Setenv("BOTHY_TEST_KEY", content)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, ref := range []string{"file:" + path, "env:BOTHY_TEST_KEY"} {
			key, err := secret.Load(ref)
			if valid != (key == example) || valid != (err == nil) || errors.Is(err, fs.ErrNotExist) || strings.Contains(fmt.Sprint(err), digits[8:24]) {
				t.Errorf("%s with %q: %v", ref, content, err)
			}
		}
	}
	if _, err := secret.Load("file:" + path + "-missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for _, ref := range []string{"", "file:", digits, "env:" + digits, "file:" + digits, "vault:x"} {
		if _, err := secret.Load(ref); err == nil || strings.Contains(err.Error(), digits) {
			t.Errorf("%q gave %v", ref, err)
		}
	}
}

func wantOnlyPrivateFile(t *testing.T, path, content string) {
	t.Helper()
	data, _ := os.ReadFile(path)
	info, err := os.Stat(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if err != nil || string(data) != content || info.Mode() != 0o600 || len(entries) != 1 {
		t.Errorf("content %q, file %v, folder %v, %v", data, info, entries, err)
	}
}

func TestRacingNodesGenerateOneKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key")
	keys := make([]secret.Key, 8)
	var group sync.WaitGroup
	for i := range keys {
		group.Go(func() {
			var err error
			if keys[i], err = secret.Generate("file:" + path); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if len(slices.Compact(keys)) != 1 || keys[0] == (secret.Key{}) {
		t.Error("the nodes disagree")
	}
	wantOnlyPrivateFile(t, path, keys[0].Hex().Reveal()+"\n")
}

func TestWriteFileReplacesAndGenerateDoesNot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o644), secret.WriteFile(path, "EXAMPLE")); err != nil {
		t.Fatal(err)
	}
	for _, ref := range []string{"file:" + path, "env:BOTHY_TEST_KEY"} {
		if _, err := secret.Generate(ref); err == nil {
			t.Errorf("generated a key for %s", ref)
		}
	}
	wantOnlyPrivateFile(t, path, "EXAMPLE\n")
}
