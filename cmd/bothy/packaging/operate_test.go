//go:build extended

package packaging

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"example.com/bothy/server/servertest"
)

func TestAKilledServerLosesNoAcknowledgedPost(t *testing.T) {
	t.Parallel()
	h := ordinaryHost(t, released(t)).privileged()
	n := h.serve()
	url := "http://" + n.http + pathOf(h.file("webhook-url"))

	var acknowledged sync.Map
	var count atomic.Int64
	var senders sync.WaitGroup
	for sender := range 4 {
		senders.Go(func() {
			for i := range 200 {
				text := fmt.Sprintf("post %d of sender %d;", i, sender)
				if status, _, _ := post(http.DefaultClient, url, text); status != http.StatusCreated {
					return
				}
				acknowledged.Store(text, true)
				count.Add(1)
			}
		})
	}
	servertest.Eventually(t, "posts", func() bool { return count.Load() >= 20 })
	_ = n.end(syscall.SIGKILL)
	senders.Wait()

	stored := h.serve().client().run("message", "list", "alerts", "--limit", "1000", "--json")
	for text := range acknowledged.Range {
		if times := strings.Count(stored, text.(string)); times != 1 {
			t.Errorf("%q is stored %d times", text, times)
		}
	}
}

func TestRootLooksAfterTheServicesDataDir(t *testing.T) {
	t.Parallel()
	service := ordinaryHost(t, released(t))
	root := service.privileged()
	n := service.serve()
	url := service.file("webhook-url")
	n.post(url, "The disk is full", http.StatusCreated)

	file := filepath.Join(t.TempDir(), "backup.tar.gz")
	root.run("backup", file)
	root.run("backup", file)
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
		t.Errorf("the backup has the mode %v", info.Mode())
	}
	refused := func(want string, args ...string) {
		t.Helper()
		_, err := root.try("no\n", args...)
		wantText(t, fmt.Sprint(err), want)
	}
	refused("is not a backup", "backup", filepath.Join(service.dataDir(), "token-pepper"))
	refused("not a plain file", "backup", service.home)
	refused("Stop every node", "restore", file)

	before := service.file("owner-password")
	if said := root.run("recover"); service.file("owner-password") == before || strings.Contains(said, service.file("owner-password")) {
		t.Errorf("the password is the same, or is in the output: %s", said)
	}
	wantText(t, n.client().run("message", "list", "alerts"), "The disk is full")
	n.stop()

	refused("move "+service.dataDir()+" away", "restore", file)
	piped := root.run("backup", "-")
	check(t, os.Remove(filepath.Join(service.dataDir(), "token-pepper")))
	_, err := service.try("", "serve")
	wantText(t, fmt.Sprint(err), "bothy reset-secrets")
	refused("nothing was changed", "reset-secrets")
	said, err := root.try("yes\r\n", "reset-secrets")
	check(t, err)
	wantText(t, said, "The token pepper is new", "master key is intact")
	service.wantOneOwner()
	n = service.serve()
	n.post(url, "With the old URL", http.StatusNotFound)
	n.stop()

	check(t, os.RemoveAll(service.dataDir()))
	check(t, service.command("mkdir", "-m", "700", service.dataDir()).Run())
	said, err = root.try(piped, "restore", "-")
	check(t, err)
	wantText(t, said, "Revocations made after the backup are undone")
	root.run("recover")
	service.wantOneOwner()
	n = service.serve()
	n.post(url, "With the old URL", http.StatusCreated)
	wantText(t, n.client().run("message", "list", "alerts"), "The disk is full", "With the old URL")
}
