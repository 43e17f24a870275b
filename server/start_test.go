package server_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"example.com/bothy/server"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
	"example.com/bothy/server/store/postgres/pgtest"
)

// tryStart is for starts that may fail.
func tryStart(t *testing.T, cfg config.Config) (*server.Server, error) {
	s, err := server.Start(t.Context(), cfg, server.Options{Log: io.Discard})
	if err == nil {
		t.Cleanup(func() { _ = s.Stop() })
	}
	return s, err
}

func TestFirstStart(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	owner.Get("/users").Has("items.#", "1", "items.0.handle", "admin", "items.0.owner", "true")
	owner.Get("/spaces").Has("items.#", "1", "items.0.name", "General")
	n.Anonymous().Post(n.File(instance.WebhookURLFile), J{"content_md": "Hello"}).Want(201).Has("thread_id", alerts.Thread)

	files, err := os.ReadDir(n.Config.DataDir)
	if err != nil || len(files) != 4 {
		t.Fatalf("data_dir holds %v, want two keys, the password and the URL: %v", files, err)
	}
	for _, file := range files {
		if info, err := file.Info(); err != nil || info.Mode() != 0o600 || strings.Contains(n.File(file.Name()), "\n") {
			t.Errorf("%s is not one line of the mode 0600: %v", file.Name(), err)
		}
	}

	password := filepath.Join(n.Config.DataDir, instance.OwnerPasswordFile)
	if n.Welcome.OwnerPassword.Reveal() != n.File(instance.OwnerPasswordFile) || os.Remove(password) != nil {
		t.Error("the welcome and the file differ")
	}
	again := n.Join()
	if _, err := os.Stat(password); again.Welcome != nil || err == nil {
		t.Error("the second start was a first start")
	}
	on(again, owner).Get("/channels").Has("items.#", "1")
}

func TestNodesThatStartTogetherFurnishOnce(t *testing.T) {
	cfg := start(t).Config
	cfg.DataDir, cfg.Database.URL = t.TempDir(), secret.Text(pgtest.EmptyURL(t))
	welcomes := make(chan *instance.Welcome, 3)
	var all sync.WaitGroup
	for range cap(welcomes) {
		all.Go(func() {
			if s, err := tryStart(t, cfg); err != nil {
				t.Error(err)
			} else if s.Welcome != nil {
				welcomes <- s.Welcome
			}
		})
	}
	all.Wait()
	if len(welcomes) != 1 {
		t.Fatalf("%d nodes had the first start", len(welcomes))
	}
	written, err := os.ReadFile(filepath.Join(cfg.DataDir, instance.OwnerPasswordFile))
	if err != nil || string(written) != (<-welcomes).OwnerPassword.Reveal()+"\n" {
		t.Errorf("the file does not hold the password of that node: %v", err)
	}
}

func TestAStartThatCannotWorkSaysWhy(t *testing.T) {
	n := start(t)
	other := "file:" + filepath.Join(t.TempDir(), "other")
	if _, err := secret.Generate(other); err != nil {
		t.Fatal(err)
	}
	empty := t.TempDir()
	for _, c := range []struct {
		change servertest.Option
		says   []string
	}{
		{func(c *config.Config) { c.Auth.TokenPepperRef = other }, []string{"auth.token_pepper_ref", "not the secret"}},
		{func(c *config.Config) { c.Webhook.HMACMasterKeyRef = other }, []string{"webhook.hmac_master_key_ref", "not the secret"}},
		{func(c *config.Config) { c.DataDir = empty }, []string{"auth.token_pepper_ref", "in use", "reset-secrets"}},
		{func(c *config.Config) { c.Server.GRPCListenAddr = n.Addrs.GRPC }, []string{"server.grpc_listen_addr"}},
		{func(c *config.Config) { c.Server.TLSCertFile, c.Server.TLSKeyFile = empty, empty }, []string{"server.tls_cert_file"}},
	} {
		cfg := n.Config
		c.change(&cfg)
		_, err := tryStart(t, cfg)
		wantError(t, err, c.says...)
	}
	if files, _ := os.ReadDir(empty); len(files) > 0 {
		t.Errorf("a refused start has left %v", files)
	}

	if _, err := n.DB.Exec(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, true)"); err != nil {
		t.Fatal(err)
	}
	_, err := tryStart(t, n.Config)
	wantError(t, err, "schema version 99999")
}

// It is not parallel, so that every new goroutine is its own.
func TestStopEndsStreamsAndLeavesNoGoroutine(t *testing.T) {
	pgtest.URL(t) // The cluster outlives the test.
	before := goleak.IgnoreCurrent()
	t.Run("a node in use", func(t *testing.T) {
		n := servertest.Start(t)
		owner, alerts := n.Owner(), n.Alerts()
		streams := map[string]stream{}
		for name, watch := range transports {
			streams[name] = watch(owner, "")
		}
		atOnce(8, func(int) answer { return owner.Post(messagesOf(alerts.Thread), J{"content_md": "Hello"}) })
		for _, s := range streams {
			s.texts(8)
		}
		if err := n.Stop(); err != nil {
			t.Fatal(err)
		}
		for name, s := range streams {
			s.wantEnd(name, fault.Unavailable)
		}
	})
	http.DefaultClient.CloseIdleConnections()
	goleak.VerifyNone(t, before)
}

func TestAFirstStartKeepsTheFilesOfAnotherDatabase(t *testing.T) {
	first := start(t)
	password := first.File(instance.OwnerPasswordFile)
	servertest.Start(t, func(c *config.Config) { c.DataDir = first.Config.DataDir })
	kept, _ := filepath.Glob(filepath.Join(first.Config.DataDir, instance.OwnerPasswordFile+".before-*"))
	if len(kept) != 1 || first.File(filepath.Base(kept[0])) != password {
		t.Errorf("kept %v, want one file with the first password", kept)
	}
}
