//go:build extended

package packaging

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"example.com/bothy/server/servertest"
)

// nobody is the ordinary user of tests that run as root.
const nobody = 65534

// host is an account with an empty home, from which it runs a bothy.
type host struct {
	t           *testing.T
	bothy, home string
	// user is nil for whoever runs the tests.
	user *syscall.Credential
	env  []string
}

// openDir returns a folder that other users can enter, as they cannot that of [testing.T.TempDir].
func openDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "bothy-")
	check(t, errors.Join(err, os.Chmod(dir, 0o755)))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func ordinaryHost(t *testing.T, bothy string) *host {
	h := &host{t: t, bothy: bothy, home: openDir(t)}
	if os.Geteuid() == 0 {
		h.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		check(t, os.Chown(h.home, nobody, nobody))
	}
	h.env = []string{"HOME=" + h.home, "XDG_DATA_HOME=" + h.home, "PATH=" + os.Getenv("PATH")}
	for _, listener := range []string{"", "GRPC_", "INTERNAL_", "INTERNAL_GRPC_"} {
		h.env = append(h.env, "BOTHY_SERVER_"+listener+"LISTEN_ADDR=127.0.0.1:0")
	}
	return h
}

// with returns the host with more variables.
func (h host) with(env ...string) *host {
	h.env = append(append([]string{}, h.env...), env...)
	return &h
}

// privileged returns the host for whoever runs the tests, which in CI is root, on the same data_dir.
func (h host) privileged() *host {
	h.user = nil
	return h.with("HOME="+h.t.TempDir(), "BOTHY_DATA_DIR="+h.dataDir())
}

func (h *host) dataDir() string { return filepath.Join(h.home, "bothy") }

func (h *host) file(name string) string {
	return strings.TrimSpace(read(h.t, filepath.Join(h.dataDir(), name)))
}

func (h *host) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.WithoutCancel(h.t.Context()), program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = h.home, h.env, &syscall.SysProcAttr{Credential: h.user}
	return cmd
}

// try runs bothy to its end, and returns its standard output. The error holds its standard error.
func (h *host) try(input string, args ...string) (string, error) {
	cmd := h.command(h.bothy, args...)
	cmd.Stdin = strings.NewReader(input)
	return output(cmd)
}

func (h *host) run(args ...string) string {
	h.t.Helper()
	out, err := h.try("", args...)
	check(h.t, err)
	return out
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = errors.Join(errors.New(cmd.String()), err, errors.New(stderr.String()))
	}
	return string(out), err
}

// process is a program in the background, with all that it has written.
type process struct {
	t    *testing.T
	cmd  *exec.Cmd
	done chan struct{}
	err  error

	mu      sync.Mutex
	written bytes.Buffer
}

func (h *host) start(program string, args ...string) *process {
	h.t.Helper()
	p := &process{t: h.t, cmd: h.command(program, args...), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = p, p, time.Second
	check(h.t, p.cmd.Start())
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	h.t.Cleanup(func() { _ = p.end(syscall.SIGTERM) })
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.written.Write(b)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.written.String()
}

// await returns the first line that holds text.
func (p *process) await(text string) (line string) {
	p.t.Helper()
	pattern := regexp.MustCompile(".*" + regexp.QuoteMeta(text) + ".*\n")
	servertest.Eventually(p.t, text, func() bool {
		select {
		case <-p.done:
			p.t.Fatalf("%s ended (%v) after writing:\n%s", p.cmd, p.err, p.output())
		default:
		}
		line = pattern.FindString(p.output())
		return line != ""
	})
	return line
}

func (p *process) end(signal syscall.Signal) error {
	_ = p.cmd.Process.Signal(signal)
	<-p.done
	return p.err
}

// node is a running `bothy serve`.
type node struct {
	*process
	host       *host
	http, grpc string
}

func (h *host) serve(args ...string) node {
	h.t.Helper()
	if len(args) == 0 {
		args = []string{"serve"}
	}
	p := h.start(h.bothy, args...)
	ready := gjson.Parse(p.await(`"msg":"ready"`))
	return node{p, h, ready.Get("http").String(), ready.Get("grpc").String()}
}

func (n node) stop() {
	n.t.Helper()
	if err := n.end(syscall.SIGTERM); err != nil {
		n.t.Fatalf("%v:\n%s", err, n.output())
	}
}

// client returns the host for commands that talk to the node.
func (n node) client() *host { return n.host.with("BOTHY_SERVER_GRPC_LISTEN_ADDR=" + n.grpc) }

// pathOf returns a URL without its origin, which changes with every start here.
func pathOf(url string) string { return "/" + strings.SplitN(url, "/", 4)[3] }

func (n node) post(url, body string, status int) {
	n.t.Helper()
	if got, answer, err := post(http.DefaultClient, "http://"+n.http+pathOf(url), body); got != status {
		n.t.Fatalf("got %d %s (%v), want %d", got, answer, err, status)
	}
}

func post(client *http.Client, url, body string) (status int, answer string, err error) {
	response, err := client.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// mainJob serves, posts to the first webhook, and sees the post arrive in `bothy tail`.
func (h *host) mainJob(serve ...string) {
	h.t.Helper()
	n := h.serve(serve...)
	url := h.file("webhook-url")
	n.post(url, "The disk is full", http.StatusCreated)
	tail := n.client().start(h.bothy, "tail", "alerts")
	tail.await("The disk is full")
	n.post(url, "The disk has room again", http.StatusCreated)
	tail.await("The disk has room again")
	n.stop()
	if strings.Contains(n.output(), filepath.Base(url)) || strings.Contains(n.output(), h.file("owner-password")) {
		h.t.Errorf("the output holds a secret:\n%s", n.output())
	}
}

// wantOneOwner fails if anything in data_dir belongs to another than the owner of the home.
func (h *host) wantOneOwner() {
	h.t.Helper()
	uid := func(path string) uint32 {
		info, err := os.Lstat(path)
		check(h.t, err)
		return info.Sys().(*syscall.Stat_t).Uid
	}
	check(h.t, filepath.WalkDir(h.dataDir(), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && uid(path) != uid(h.home) {
			h.t.Errorf("%s belongs to user %d", path, uid(path))
		}
		return err
	}))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
