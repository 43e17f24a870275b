package chaostest

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"example.com/bothy/server"
	"example.com/bothy/server/servertest"
)

type J = servertest.J

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "bothy-chaostest-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "bothy")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "example.com/bothy/cmd/bothy").CombinedOutput(); err != nil {
		log.Panicf("%v: %s", err, output)
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is a `bothy serve` that can be killed and started again.
type node struct {
	t       *testing.T
	env     []string
	logPath string
	// link is the node's way to the database.
	link *relay

	cmd    *exec.Cmd
	exited chan struct{}
	// life is odd while the node is up.
	life atomic.Int64

	mu    sync.Mutex
	bound server.Addrs
}

// launch starts the process, whose output is added to the node's log.
func (n *node) launch() {
	output := must(os.OpenFile(n.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer output.Close()
	cmd, exited := exec.Command(binary, "serve"), make(chan struct{})
	cmd.Env, cmd.Stdout, cmd.Stderr = n.env, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(n.t, cmd.Start())
	go func() { _ = cmd.Wait(); close(exited) }()
	n.cmd, n.exited = cmd, exited
}

var readyLine = regexp.MustCompile(`.*"msg":"ready".*\n`)

func (n *node) start() {
	n.t.Helper()
	before := len(n.log())
	n.launch()
	var ready gjson.Result
	servertest.Eventually(n.t, "a node to be ready", func() bool {
		if !n.running() {
			n.t.Fatalf("the node has ended:\n%s", n.log()[before:])
		}
		ready = gjson.Parse(readyLine.FindString(n.log()[before:]))
		return ready.Exists()
	})
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.life.Add(1)
	n.bound = server.Addrs{
		HTTP: ready.Get("http").Str, GRPC: ready.Get("grpc").Str,
		InternalHTTP: ready.Get("internal_http").Str, InternalGRPC: ready.Get("internal_grpc").Str,
	}
}

func (n *node) addrs() server.Addrs {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.bound
}

func (n *node) running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return true
	}
}

func (n *node) signal(s syscall.Signal) { _ = n.cmd.Process.Signal(s) }

func (n *node) kill() {
	n.life.Add(1)
	n.signal(syscall.SIGKILL)
	<-n.exited
}

// stop sends SIGTERM and wants a clean end.
func (n *node) stop() {
	n.t.Helper()
	n.signal(syscall.SIGTERM)
	servertest.Eventually(n.t, "a node to stop", func() bool { return !n.running() })
	if !n.cmd.ProcessState.Success() {
		n.t.Errorf("the node ended with %v", n.cmd.ProcessState)
	}
}

func (n *node) log() string {
	content, _ := os.ReadFile(n.logPath)
	return string(content)
}

func (n *node) awaitLog(text string) {
	n.t.Helper()
	servertest.Eventually(n.t, "the log to say "+text, func() bool { return strings.Contains(n.log(), text) })
}

// peakMB is the most memory that the process has had resident.
func (n *node) peakMB() int {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", n.cmd.Process.Pid)))
	return must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))) * 1024 / 1e6
}

// client calls the node's REST API with token, which may be empty.
func (n *node) client(t *testing.T, token string) *servertest.Client {
	return &servertest.Client{Node: &servertest.Node{Server: &server.Server{Addrs: n.addrs()}, T: t}, Token: token}
}
