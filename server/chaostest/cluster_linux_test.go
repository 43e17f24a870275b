package chaostest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

const databasePassword = "EXAMPLE-database-password"

// unlimited takes the rate limits out of a test that is about something else.
var unlimited = []string{"BOTHY_RATELIMIT_RL_WEBHOOK_IN_PER_MINUTE=6000000", "BOTHY_RATELIMIT_RL_READ_PER_MINUTE=6000000"}

// cluster is an instance: a database, and nodes that share their keys.
type cluster struct {
	t   *testing.T
	db  *database
	dir string
	env []string

	// first is the node that set the instance up. The rest is what it made.
	first           *node
	owner           *servertest.Client
	password        string
	hook            hook
	channel, thread string
}

// hook is an incoming webhook, on whichever node.
type hook struct{ id, token string }

func hookOf(url string) hook { return hook{path.Base(path.Dir(url)), path.Base(url)} }

func (h hook) path() string { return "/hooks/" + h.id + "/" + h.token }

// newCluster starts a database and a first node in role. Every node has env.
func newCluster(t *testing.T, role string, env ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, db: newDatabase(t), dir: t.TempDir(), env: env}
	c.first = c.add(role)
	c.password, c.hook = c.file(instance.OwnerPasswordFile), hookOf(c.file(instance.WebhookURLFile))
	c.owner = c.first.client(t, "").Node.SignIn(instance.OwnerHandle, c.password)
	alerts := c.owner.Get("/channels?name=alerts").Want(http.StatusOK)
	c.channel, c.thread = alerts.Text("items.0.id"), alerts.Text("items.0.main_thread_id")
	return c
}

func (c *cluster) file(name string) string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(c.dir, name)))))
}

// add starts another node.
func (c *cluster) add(role string) *node {
	c.t.Helper()
	n := c.prepare(role)
	n.start()
	return n
}

func (c *cluster) prepare(role string, env ...string) *node {
	n := &node{t: c.t, link: newRelay(c.t, c.db.socket), logPath: filepath.Join(c.t.TempDir(), "log")}
	n.env = slices.Concat([]string{
		"BOTHY_DATA_DIR=" + c.dir, "BOTHY_SERVER_ROLE=" + role, "BOTHY_AUTH_STEP_UP_MAX_AGE=1h",
		fmt.Sprintf("BOTHY_DATABASE_URL=postgres://bothy:%s@%s/bothy?sslmode=disable", databasePassword, n.link.Addr()),
		"BOTHY_SERVER_LISTEN_ADDR=127.0.0.1:0", "BOTHY_SERVER_GRPC_LISTEN_ADDR=127.0.0.1:0",
		"BOTHY_SERVER_INTERNAL_LISTEN_ADDR=127.0.0.1:0", "BOTHY_SERVER_INTERNAL_GRPC_LISTEN_ADDR=127.0.0.1:0",
	}, c.env, env)
	c.t.Cleanup(func() {
		n.kill()
		for line := range strings.Lines(n.log()) {
			if strings.Contains(line, `"bothy.code":"internal_error"`) || strings.Contains(line, "panic") || strings.Contains(line, "DATA RACE") {
				c.t.Errorf("a node failed: %s", line)
				return
			}
		}
	})
	return n
}

// newHook creates a webhook in the first channel.
func (c *cluster) newHook(name string) hook {
	c.t.Helper()
	return hookOf(c.owner.Post("/channels/"+c.channel+"/incoming-webhooks", J{"name": name}).Want(http.StatusCreated).Text("url"))
}

// say posts text through the first webhook.
func (c *cluster) say(n *node, text string) {
	c.t.Helper()
	n.client(c.t, "").Post(c.hook.path(), J{"content_md": text}).Want(http.StatusCreated)
}

func (n *node) scrape() string {
	response, err := http.Get("http://" + n.addrs().InternalHTTP + "/metrics")
	check(n.t, err)
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

// metric returns the sum of the series with this name that have all the labels.
func (n *node) metric(name string, labels ...string) (sum float64) {
	for line := range strings.Lines(n.scrape()) {
		if (strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")) &&
			!slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			sum += must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64))
		}
	}
	return sum
}
