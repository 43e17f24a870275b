//go:build extended

package outgoing_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestOtherVerifiersAgree runs the examples of the manual, and OpenSSL, on a real delivery.
func TestOtherVerifiersAgree(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s, public := w.subscribe(nil), w.keys().Text("keys.0.public_key")
	s.patch(J{"rotate_hmac_secret": true}).Want(http.StatusOK)
	const text = "Café ☕ <b>\"🔥\"</b>\u2028\n."
	w.post(text)
	r := w.arrives(text)[0]

	dir := t.TempDir()
	write := func(name string, content ...string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(content, "")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := func(command ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "WEBHOOK_SECRET="+s.secret, "SUBSCRIPTION_ID="+s.id, "PUBLIC_KEY="+public)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	decode := func(text string) string {
		raw, _ := base64.StdEncoding.DecodeString(text)
		return string(raw)
	}
	if err := os.CopyFS(dir, os.DirFS("testdata/npm")); err != nil {
		t.Fatal(err)
	}
	if out, err := run("npm", "ci", "--prefer-offline", "--ignore-scripts", "--no-audit"); err != nil {
		t.Fatalf("npm ci: %v: %s", err, out)
	}
	manual, err := os.ReadFile("../../docs/outgoing-webhooks.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```(?:js|python)\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(examples) != 3 {
		t.Fatalf("the manual has %d examples", len(examples))
	}
	const js = `import fs from "node:fs"; const args = [JSON.parse(fs.readFileSync("headers")), fs.readFileSync("body")];`
	write("secret.py", examples[0][1], `verify(json.load(open("headers")), open("body", "rb").read())`)
	write("secret.mjs", examples[1][1], js, "verify(...args);")
	write("public.mjs", examples[2][1], js, `verify(...args, [process.env.PUBLIC_KEY]);`)
	headers := map[string]string{}
	for name := range r.Header {
		headers[strings.ToLower(name)] = r.Header.Get(name)
	}
	encoded, _ := json.Marshal(headers)
	write("headers", string(encoded))
	write("key.der", decode(strings.TrimPrefix(public, "whpk_")))
	write("signature", decode(strings.TrimPrefix(strings.Fields(headers["webhook-signature"])[0], "v1a,")))

	for body, genuine := range map[string]bool{string(r.Body): true, string(r.Body) + " ": false} {
		write("body", body)
		write("content", r.ID, ".", headers["webhook-timestamp"], ".", body)
		for _, command := range []string{
			"python3 secret.py", "node secret.mjs", "node public.mjs",
			"openssl pkeyutl -verify -pubin -keyform DER -inkey key.der -rawin -in content -sigfile signature",
		} {
			if out, err := run(strings.Fields(command)...); (err == nil) != genuine {
				t.Errorf("%s on a body that is genuine (%t): %v: %s", command, genuine, err, out)
			}
		}
	}
}
