//go:build extended

package chaostest

import (
	"net/http"
	"os"
	"testing"

	"example.com/bothy/server/servertest"
)

func TestReadinessFollowsAFullDisk(t *testing.T) {
	c := newCluster(t, "api")
	probe := func() int {
		response, err := http.Get("http://" + c.first.addrs().InternalHTTP + "/readyz")
		check(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	fill := c.db.fillLog // Without the right to mount, this is the only way to run out of space.
	if c.db.ownDisk {
		fill = c.db.fillDisk
	}
	ballast := fill()
	if status := probe(); status != http.StatusServiceUnavailable {
		t.Errorf("got %d on a full disk", status)
	}
	check(t, os.Remove(ballast))
	servertest.Eventually(t, "readiness", func() bool { return probe() == http.StatusOK })
	c.say(c.first, "After")
}
