package cli_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/pquerna/otp/totp"
	"golang.org/x/term"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

func TestTheOwnerNeedsNoLoginOnTheServersMachine(t *testing.T) {
	n := servertest.Start(t)
	sh := atServer(t, n)
	sh.has("handle", "admin", "whoami")
	sh.ok("post", "alerts", "again")
	sh.has("#", "1", "audit", "list", "--action", "session.create")
	if info, err := os.Stat(sh.saved("owner-session.json")); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the session file: %v, %v", info, err)
	}

	n.Clock.Advance(n.Config.Auth.StepUpMaxAge + time.Minute)
	n.Anonymous().Post(sh.ok("webhook", "create", "alerts"), "it works").Want(201)
	n.Clock.Advance(n.Config.Auth.SessionTTL)
	sh.ok("tail", "alerts", "--no-follow")

	other := servertest.Start(t)
	sh.fails(3, "not signed in", "whoami", "--server", other.Addrs.GRPC)
	stop(t, other)
	if strings.Contains(other.Log(), "bothy.v1.") {
		t.Errorf("another server was sent credentials:\n%s", other.Log())
	}

	stop(t, n)
	sh.fails(7, "Cannot reach the server at "+n.Addrs.GRPC, "channel", "list")
	fresh := servertest.Start(t, inPlaceOf(n))
	sh.env = sh.env[:3]
	sh = sh.with("BOTHY_CONFIG=" + sh.file("bothy.yaml", "data_dir: "+fresh.Config.DataDir+"\nserver:\n  grpc_listen_addr: "+fresh.Addrs.GRPC))
	sh.has("id", fresh.Owner().ID, "whoami")
}

func TestLoginAndLogout(t *testing.T) {
	n := servertest.Start(t)
	n.User("sam")
	sh := elsewhere(t, n)
	sh.fails(3, "bothy login", "whoami")
	sh.piping("wrong").fails(3, "wrong", "login", "sam")
	sh.piping("\uFEFF"+servertest.Password+"\r\n").ok("login", "sam", "--server", n.Addrs.GRPC)
	sh.has("handle", "sam", "whoami")
	sh.fails(4, "", "space", "create", "Mine")

	n.Clock.Advance(n.Config.Auth.StepUpMaxAge + time.Minute)
	sh.fails(3, "BOTHY_PASSWORD", "token", "create", "ci")
	token := sh.with("BOTHY_PASSWORD="+servertest.Password).ok("token", "create", "ci")
	script := sh.with("BOTHY_TOKEN=" + token)
	script.fails(3, "API token", "token", "create", "more")
	script.fails(2, "BOTHY_TOKEN", "logout")
	sh.with("BOTHY_TOKEN=EXAMPLE").fails(3, "Check BOTHY_TOKEN", "whoami")

	other := servertest.Start(t)
	sh.fails(3, "not signed in", "whoami", "--server", other.Addrs.GRPC)

	path := sh.saved("login.json")
	before, _ := os.ReadFile(path)
	sh.ok("logout")
	sh.fails(3, "not signed in", "whoami")
	if err := os.WriteFile(path, before, 0o600); err != nil {
		t.Fatal(err)
	}
	sh.fails(3, "has ended", "whoami")

	sh.piping(token).ok("login", "--with-token")
	sh.ok("logout")
	script.has("handle", "sam", "whoami")
}

// answer types a secret once the echo is off.
func (p *process) answer(question, secret string) *process {
	p.t.Helper()
	p.await(question)
	servertest.Eventually(p.t, "the echo to go", func() bool { return !p.echoes() })
	return p.press(secret + "\n")
}

// echoes compares the terminal with a new one.
func (p *process) echoes() bool {
	fresh, other, err := pty.Open()
	if err != nil {
		p.t.Fatal(err)
	}
	defer fresh.Close()
	defer other.Close()
	usual, _ := term.GetState(int(fresh.Fd()))
	now, err := term.GetState(int(p.terminal.Fd()))
	return err == nil && *now == *usual
}

func TestPrompts(t *testing.T) {
	n := servertest.Start(t)
	n.User("sam")
	sh := elsewhere(t, n)
	login := sh.onTerminal("login").await("Handle: ").press("sam\n").answer("Password: ", servertest.Password).exits(0).said("Signed in")
	if strings.Contains(login.text(), servertest.Password) {
		t.Errorf("the password was shown:\n%s", login.text())
	}

	seed := sh.json("secret", "totp", "enroll")
	code := func() string {
		code, _ := totp.GenerateCode(seed, n.Clock.Now())
		return code
	}
	sh.onTerminal("totp", "confirm").answer("Code", code()).exits(0)
	n.Clock.Advance(n.Config.Auth.StepUpMaxAge + time.Minute)
	sh.with("BOTHY_PASSWORD="+servertest.Password).fails(3, "BOTHY_TOTP_CODE", "token", "create", "ci")
	sh.onTerminal("token", "create", "ci").answer("password: ", servertest.Password).answer("Code", code()).exits(0).said("shown only now", "bothy_pat_")
	sh.onTerminal("user", "change-password").answer("New password", "EXAMPLE-one").answer("again", "EXAMPLE-two").exits(2).said("differ")

	interrupted := sh.onTerminal("login", "sam").await("Password: ")
	servertest.Eventually(t, "the echo to go", func() bool { return !interrupted.echoes() })
	if !interrupted.press("\x03").exits(130).echoes() {
		t.Error("Ctrl-C left the echo off")
	}

	owner := atServer(t, n)
	owner.onTerminal("channel", "archive", "alerts").await("[y/N]").press("n\n").exits(1)
	owner.has("archived_at", "", "channel", "get", "alerts")
	owner.onTerminal("channel", "archive", "alerts").await("[y/N]").press("y\n").exits(0).said("Archived")
}

func TestTLS(t *testing.T) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	files := shell{t: t, home: t.TempDir()}
	certFile := files.file("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})))
	keyFile := files.file("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	n := servertest.Start(t, func(c *config.Config) { c.Server.TLSCertFile, c.Server.TLSKeyFile = certFile, keyFile })

	atServer(t, n).with("BOTHY_SERVER_TLS_CERT_FILE="+certFile, "BOTHY_SERVER_TLS_KEY_FILE="+keyFile).has("handle", "admin", "whoami")

	sh := elsewhere(t, n).with("BOTHY_PASSWORD=" + n.File(instance.OwnerPasswordFile))
	sh.fails(7, n.Addrs.GRPC, "login", "admin", "--server", n.Addrs.GRPC)
	sh.fails(1, "--ca-file", "login", "admin", "--server", "https://"+n.Addrs.GRPC)
	sh.ok("login", "admin", "--server", n.Addrs.GRPC, "--ca-file", certFile)
	sh.ok("run", "--webhook-file", filepath.Join(n.Config.DataDir, instance.WebhookURLFile), "--ca-file", certFile, "true")
	sh.has("#", "1", "message", "list", "alerts")
}
