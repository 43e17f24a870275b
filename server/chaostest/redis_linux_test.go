//go:build extended

package chaostest

import (
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"example.com/bothy/server/servertest"
)

const redisPassword = "EXAMPLE-redis-password"

// startRedis runs a server on a Unix socket.
func startRedis(t *testing.T, socket string) (stop func()) {
	cmd := exec.Command("redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--requirepass", redisPassword)
	cmd.Dir, cmd.SysProcAttr = filepath.Dir(socket), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, cmd.Start())
	stop = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(stop)
	servertest.Eventually(t, "Redis", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	return stop
}

func redisAt(socket string) string {
	return "BOTHY_RATELIMIT_REDIS_URL=unix://:" + redisPassword + "@" + socket
}

func TestBucketsAreSharedThroughRedis(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	stopRedis := startRedis(t, socket)
	c := newCluster(t, "api", redisAt(socket), "BOTHY_RATELIMIT_RL_WEBHOOK_IN_PER_MINUTE=1", "BOTHY_RATELIMIT_RL_WEBHOOK_IN_BURST=5")
	nodes := []*node{c.first, c.add("api")}
	want := func(when string, accepted int) {
		t.Helper()
		h, got := c.newHook(when), 0
		for i := range 14 {
			if nodes[i%2].client(t, "").Post(h.path(), "a").Status == http.StatusCreated {
				got++
			}
		}
		if got != accepted {
			t.Errorf("%s: %d posts were taken, want %d", when, got, accepted)
		}
	}
	want("With Redis", 5)

	stopRedis()
	want("Without Redis", 10)
	for _, n := range nodes {
		n.awaitLog("falls back to its own rate limits")
	}

	startRedis(t, socket)
	for _, n := range nodes {
		n.awaitLog("rate limits are shared between nodes")
	}
	want("With Redis again", 5)
}
