//go:build fixture

package upgradetest_test

import (
	"encoding/json"
	"flag"
	"hash/crc32"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/bothy/server"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
	"example.com/bothy/server/store/postgres/pgtest"
)

var (
	releasedBinary = flag.String("released", "", "the absolute path of a released bothy")
	outputDir      = flag.String("out", "", "the folder to write the fixture to")

	examplePepper = secret.Key([]byte("EXAMPLE-token-pepper-EXAMPLE-key"))
	exampleMaster = secret.Key([]byte("EXAMPLE-webhook-master-key-00001"))
)

// generator drives a released binary.
type generator struct {
	world
	t                    *testing.T
	receiver             *outgoingtest.Receiver
	dataDir, databaseURL string
	db                   *pgxpool.Pool
	stop                 func()
}

// TestGenerate makes a fixture. See testdata/README.md.
func TestGenerate(t *testing.T) {
	if *releasedBinary == "" || *outputDir == "" {
		t.Fatal("give -released and -out")
	}
	g := &generator{t: t, receiver: outgoingtest.Start(t)}
	g.useNewDatabase()
	g.facts = facts{
		Password: servertest.Password, TOTP: map[string]string{}, IDs: map[string]string{}, Tokens: map[string]string{},
		Hooks: map[string]string{}, Bodies: map[string]string{}, SigningKeys: map[string]string{}, Owed: map[string][]string{},
	}
	check(t, secret.WriteFile(filepath.Join(g.dataDir, "token-pepper"), examplePepper.Hex()))
	check(t, secret.WriteFile(filepath.Join(g.dataDir, "webhook-master-key"), exampleMaster.Hex()))

	g.serve("all")
	g.addPeople()
	g.addChannels()
	g.addConversations()
	g.restoreOnce()
	g.addAgents()
	g.addWebhooks()
	g.addAlerts()
	g.addReceipts()
	g.addSubscriptions()
	g.stop()

	// Without a worker nothing moves, so the answers and the backup show the same state.
	g.serve("api")
	g.addUnfinishedWork()
	g.record() // Reading marks each token as used, which shows in the next answers.
	answers := g.record()
	g.stop()

	g.At = time.Now().UTC()
	check(t, g.db.QueryRow(t.Context(), "SELECT max(version) FROM river_migration").Scan(&g.RiverSchema))
	check(t, os.MkdirAll(*outputDir, 0o755))
	g.run("backup", filepath.Join(*outputDir, archiveFile))
	check(t, os.WriteFile(filepath.Join(*outputDir, factsFile), append(must(json.MarshalIndent(g.facts, "", "  ")), '\n'), 0o644))
	lines := make([]string, len(answers))
	for i, answer := range answers {
		lines[i] = string(must(json.Marshal(answer)))
	}
	check(t, os.WriteFile(filepath.Join(*outputDir, answersFile), []byte("[\n"+strings.Join(lines, ",\n")+"\n]\n"), 0o644))
}

func (g *generator) command(args ...string) *exec.Cmd {
	cmd := exec.Command(*releasedBinary, args...)
	cmd.Stderr = g.t.Output()
	cmd.Env = []string{
		"BOTHY_DATA_DIR=" + g.dataDir, "BOTHY_DATABASE_URL=" + g.databaseURL, "BOTHY_LOG_LEVEL=warn",
		"BOTHY_SERVER_GRPC_LISTEN_ADDR=" + anyPort, "BOTHY_SERVER_INTERNAL_LISTEN_ADDR=" + anyPort, "BOTHY_SERVER_INTERNAL_GRPC_LISTEN_ADDR=" + anyPort,
		"BOTHY_WEBHOOK_ALLOWED_HOSTS=" + g.receiver.Host, "BOTHY_EGRESS_ALLOWED_CIDRS=127.0.0.1/32", "BOTHY_EGRESS_CA_FILE=" + g.receiver.CAFile,
	}
	return cmd
}

func (g *generator) run(args ...string) { check(g.t, g.command(args...).Run()) }

func (g *generator) serve(role string) {
	free := must(net.Listen("tcp", anyPort))
	addr := free.Addr().String()
	check(g.t, free.Close())
	cmd := g.command("serve")
	cmd.Env = append(cmd.Env, "BOTHY_SERVER_LISTEN_ADDR="+addr, "BOTHY_SERVER_ROLE="+role)
	check(g.t, cmd.Start())
	g.stop = sync.OnceFunc(func() {
		check(g.t, cmd.Process.Signal(syscall.SIGTERM))
		check(g.t, cmd.Wait())
	})
	g.t.Cleanup(g.stop)
	servertest.Eventually(g.t, "the server", func() bool {
		response, err := http.Get("http://" + addr + "/api/v1/openapi.json")
		return err == nil && response.Body.Close() == nil
	})
	g.node = &servertest.Node{T: g.t, Server: &server.Server{Addrs: server.Addrs{HTTP: addr}}}
}

// restoreOnce moves the instance to another database, which leaves a gap in seq.
func (g *generator) restoreOnce() {
	g.LostSeq = g.get("/events?limit=200").Get("seq").Int() + 1
	g.stop()
	archive := filepath.Join(g.t.TempDir(), archiveFile)
	g.run("backup", archive)
	g.useNewDatabase()
	g.run("restore", archive)
	g.serve("all")
}

func (g *generator) useNewDatabase() {
	g.dataDir, g.databaseURL = g.t.TempDir(), pgtest.EmptyURL(g.t)
	g.db = must(pgxpool.New(g.t.Context(), g.databaseURL))
	g.t.Cleanup(g.db.Close)
}

// example replaces a token that the server drew by one that says EXAMPLE, and returns that.
func (g *generator) example(name, drawn string) string {
	text := ("EXAMPLE" + strings.ReplaceAll(name, " ", "") + strings.Repeat("0", 43))[:43]
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	checksum := ""
	for sum := crc32.ChecksumIEEE([]byte(text)); len(checksum) < 6; sum /= 62 {
		checksum = string(digits[sum%62]) + checksum
	}
	token := drawn[:len("bothy_ses_")] + text + "_" + checksum
	from, to := examplePepper.MAC([]byte(drawn)), examplePepper.MAC([]byte(token))
	must(g.db.Exec(g.t.Context(), `
		WITH hooks AS (UPDATE incoming_webhooks SET token_hash = $2 WHERE token_hash = $1)
		UPDATE tokens SET hash = $2 WHERE hash = $1`, from[:], to[:]))
	return token
}

// record asks for every list, and for the lists below each item.
func (g *generator) record() (answers []recorded) {
	list := func(as, path string) servertest.Answer {
		answer := g.as(as).Get(path).Want(http.StatusOK).Has("next_cursor", "")
		answers = append(answers, recorded{as, path, json.RawMessage(answer.Body)})
		return answer
	}
	each := func(path string) (values []string) {
		for _, value := range list("admin", path).Get("items.#.id").Array() {
			values = append(values, value.String())
		}
		return values
	}
	const all = "?limit=200"
	for _, path := range []string{"/users", "/spaces", "/grants", "/agents", "/runs", "/events", "/audit/events"} {
		list("admin", path+all)
	}
	list("", "/instance/webhook-keys")
	for _, principal := range each("/principals" + all) {
		list("admin", "/principals/"+principal+"/tokens")
	}
	for _, channel := range append(each("/channels"+all), g.id("#old")) {
		threads := each("/channels/" + channel + "/threads")
		if main := list("admin", "/channels/"+channel).Text("main_thread_id"); main != "" {
			list("admin", "/threads/"+main)
			threads = append(threads, main)
		}
		for _, thread := range threads {
			list("admin", "/threads/"+thread+"/messages")
		}
		for _, hook := range each("/channels/" + channel + "/incoming-webhooks") {
			list("admin", "/incoming-webhooks/"+hook+"/requests")
		}
	}
	list("admin", "/incoming-webhooks/"+g.id("Revoked"))
	for _, app := range each("/apps" + all) {
		for _, subscription := range each("/apps/" + app + "/webhooks") {
			list("admin", "/webhooks/"+subscription+"/stats")
			for _, delivery := range each("/webhooks/" + subscription + "/deliveries") {
				list("admin", "/webhook-deliveries/"+delivery+"/attempts")
			}
		}
	}
	for _, as := range []string{"alex", "sam", "relay", "helper"} {
		list(as, "/me")
		list(as, "/channels")
	}
	list("helper", "/events"+all)
	list("relay", "/events"+all)
	return answers
}
