package server_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"example.com/bothy/server"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

func adminOf(n *servertest.Node) server.Admin {
	cfg := n.Config
	cfg.Complete()
	return server.Admin{Config: cfg}
}

func turnOnTOTP(t *testing.T, c *servertest.Client) {
	t.Helper()
	code, err := totp.GenerateCode(c.Post("/me/totp", servertest.J{}).Text("secret"), time.Now())
	if err != nil {
		t.Fatal(err)
	}
	c.Post("/me/totp/confirm", servertest.J{"totp_code": code})
	c.Get("/users/"+c.ID).Has("totp_enabled", "true")
}

func TestRecoverLetsALockedOutOwnerBackIn(t *testing.T) {
	n := servertest.Start(t)
	admin, oldPassword := n.Owner(), n.File(instance.OwnerPasswordFile)
	pat := &servertest.Client{Node: n, Token: admin.Post("/principals/"+admin.ID+"/tokens", servertest.J{"name": "script"}).Want(http.StatusCreated).Text("secret")}
	pat.Get("/me").Want(http.StatusOK)
	alex, sam := n.User("alex"), n.User("sam")
	admin.Do(http.MethodPatch, "/users/"+alex.ID, servertest.J{"owner": true}).Want(http.StatusOK)
	turnOnTOTP(t, admin)

	done, err := adminOf(n).Recover(t.Context(), "admin")
	if err != nil || !done.HadTOTP || done.WasDisabled || n.File(instance.OwnerPasswordFile) != done.Password.Reveal() {
		t.Fatalf("got %+v, %v", done, err)
	}
	admin.Get("/me").Want(http.StatusUnauthorized)
	pat.Get("/me").Want(http.StatusUnauthorized)
	sam.Get("/me").Want(http.StatusOK)
	n.Anonymous().Post("/sessions", servertest.J{"handle": "admin", "password": oldPassword}).Want(http.StatusUnauthorized)
	admin = n.SignIn("admin", done.Password.Reveal())

	admin.Post("/users/"+alex.ID+"/disable", servertest.J{}).Want(http.StatusNoContent)
	other, err := adminOf(n).Recover(t.Context(), "alex")
	if err != nil || !other.WasDisabled || other.File != "" || n.File(instance.OwnerPasswordFile) != done.Password.Reveal() {
		t.Fatalf("got %+v, %v", other, err)
	}
	n.SignIn("alex", other.Password.Reveal()).Get("/audit/events").Has(`items.#(action=="user.recover")#|#`, "2")

	for _, handle := range []string{"sam", "robin"} {
		if _, err := adminOf(n).Recover(t.Context(), handle); err == nil || !strings.HasSuffix(err.Error(), "admin, alex") {
			t.Errorf("recover %s: got %v, want a list of the owners", handle, err)
		}
	}
}

func agreeToReset(instance.Loss) error { return nil }

// stopForReset returns once the database has seen the node go.
func stopForReset(t *testing.T, n *servertest.Node) {
	t.Helper()
	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
	waitForListeners(t, n, false)
}

func waitForListeners(t *testing.T, n *servertest.Node, want bool) {
	servertest.Eventually(t, "the node's connections", func() (got bool) {
		const listening = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND query ~ '^(LISTEN|-- name: EvictStalledWriter)')"
		return n.DB.QueryRow(t.Context(), listening).Scan(&got) == nil && got == want
	})
}

func TestResetSecretsReplacesALostPepper(t *testing.T) {
	n := servertest.Start(t)
	hook := n.Hook(n.Alerts(), servertest.J{"name": "Kept"})
	turnOnTOTP(t, n.Owner())
	if loss, _, err := adminOf(n).ResetSecrets(t.Context(), nil); err != nil || loss.Any() {
		t.Fatalf("with both secrets in place: %+v, %v", loss, err)
	}
	pepperFile, master := filepath.Join(n.Config.DataDir, "token-pepper"), n.File("webhook-master-key")
	_ = os.Remove(pepperFile)
	waitForListeners(t, n, true)
	if _, _, err := adminOf(n).ResetSecrets(t.Context(), agreeToReset); err == nil || !strings.Contains(err.Error(), "Stop every node") {
		t.Fatalf("beside a running node: %v", err)
	}
	stopForReset(t, n)
	if _, _, err := adminOf(n).ResetSecrets(t.Context(), func(instance.Loss) error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Fatalf("without confirmation: %v", err)
	}
	if _, err := os.Stat(pepperFile); err == nil {
		t.Fatal("a pepper was written without confirmation")
	}

	loss, revoked, err := adminOf(n).ResetSecrets(t.Context(), agreeToReset)
	if want := (instance.Revoked{Tokens: 1, TOTPs: 1, WebhookURLs: 2}); err != nil || revoked != want || loss.Master.Lost || n.File("webhook-master-key") != master {
		t.Fatalf("got %+v, %+v, %v", loss, revoked, err)
	}
	again := n.Join()
	(&servertest.Client{Node: again, Token: n.Owner().Token}).Get("/me").Want(http.StatusUnauthorized)
	again.Anonymous().Post("/hooks/"+hook.ID+"/"+hook.Token(), "hello").Want(http.StatusNotFound)
	rotated := again.Owner().Post("/incoming-webhooks/"+hook.ID+"/rotate", servertest.J{}).Has("webhook.name", "Kept")
	again.Anonymous().Post(rotated.Text("url"), "hello").Want(http.StatusCreated)
	again.Owner().Get("/audit/events").Has(`items.#(action=="instance.reset_secrets")#|#`, "1")
}

func TestResetSecretsAdoptsAMasterKeyFromTheEnvironment(t *testing.T) {
	n := servertest.Start(t)
	owner := n.Owner()
	stopForReset(t, n)
	fromEnvironment := func(c *config.Config) { c.Webhook.HMACMasterKeyRef = "env:EXAMPLE_MASTER" }
	admin := adminOf(n)
	fromEnvironment(&admin.Config)
	if _, _, err := admin.ResetSecrets(t.Context(), agreeToReset); err == nil || !strings.Contains(err.Error(), "is not set") {
		t.Fatalf("without the variable: %v", err)
	}

	t.Setenv("EXAMPLE_MASTER", secret.NewKey().Hex().Reveal())
	loss, revoked, err := admin.ResetSecrets(t.Context(), agreeToReset)
	if err != nil || loss.Pepper.Lost || !loss.Master.Lost || loss.Master.Drawn || revoked != (instance.Revoked{}) {
		t.Fatalf("got %+v, %+v, %v", loss, revoked, err)
	}
	owner.Node = n.Join(fromEnvironment)
	owner.Get("/me").Want(http.StatusOK)
}
