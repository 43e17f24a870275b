package cli_test

import (
	"bytes"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

// binary is the real program, built once.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "bothy-cli")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "bothy")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "example.com/bothy/cmd/bothy").CombinedOutput(); err != nil {
		log.Panicf("build: %v\n%s", err, out)
	}
	servertest.Main(m)
}

// shell is someone's environment. It always names the test's own data_dir and address.
type shell struct {
	t     *testing.T
	home  string
	env   []string
	stdin string
}

// atServer returns a shell on the node's machine.
func atServer(t *testing.T, n *servertest.Node) shell {
	home := t.TempDir()
	return shell{t: t, home: home, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "XDG_CONFIG_HOME=" + home,
		"BOTHY_DATA_DIR=" + n.Config.DataDir, "BOTHY_SERVER_GRPC_LISTEN_ADDR=" + n.Addrs.GRPC,
	}}
}

// elsewhere returns a shell that cannot read the owner's password.
func elsewhere(t *testing.T, n *servertest.Node) shell {
	return atServer(t, n).with("BOTHY_DATA_DIR=" + t.TempDir())
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s shell) piping(stdin string) shell {
	s.stdin = stdin
	return s
}

func (s shell) file(name, content string) string {
	path := filepath.Join(s.home, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// saved returns the path of one of the client's own files.
func (s shell) saved(name string) string {
	for _, dir := range []string{s.home, filepath.Join(s.home, "Library", "Application Support")} {
		if _, err := os.Stat(filepath.Join(dir, "bothy", name)); err == nil {
			return filepath.Join(dir, "bothy", name)
		}
	}
	return ""
}

type process struct {
	t        *testing.T
	cmd      *exec.Cmd
	out, err output
	terminal *os.File
	drained  chan struct{}
}

func (s shell) command(args []string) *process {
	p := &process{t: s.t, cmd: exec.CommandContext(s.t.Context(), binary, args...)}
	p.cmd.Env = s.env
	return p
}

// start runs the program without a terminal, as cron does.
func (s shell) start(args ...string) *process {
	p := s.command(args)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(s.stdin), &p.out, &p.err
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := p.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	return p
}

// onTerminal runs the program on a terminal, whose screen is its out.
func (s shell) onTerminal(args ...string) *process {
	p := s.command(args)
	var err error
	if p.terminal, err = pty.Start(p.cmd); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = p.terminal.Close() })
	p.drained = make(chan struct{})
	go func() {
		defer close(p.drained)
		_, _ = io.Copy(&p.out, p.terminal)
	}()
	return p
}

// ok runs a command that must succeed, and returns its output.
func (s shell) ok(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.start(args...).exits(0).out.String())
}

func (s shell) json(path string, args ...string) string {
	s.t.Helper()
	out := s.ok(append([]string{"--json"}, args...)...)
	if !gjson.Valid(out) {
		s.t.Fatalf("%v printed no JSON: %s", args, out)
	}
	return gjson.Get(out, path).String()
}

func (s shell) has(path, want string, args ...string) {
	s.t.Helper()
	if got := s.json(path, args...); got != want {
		s.t.Errorf("%v: %s is %q, want %q", args, path, got, want)
	}
}

func (s shell) fails(code int, says string, args ...string) {
	s.t.Helper()
	s.start(args...).exits(code).said(says)
}

func (p *process) text() string { return p.out.String() + p.err.String() }

func (p *process) exits(code int) *process {
	p.t.Helper()
	if err := p.cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		p.t.Fatal(err)
	}
	if p.drained != nil {
		<-p.drained
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%v: exit code %d, want %d:\n%s", p.cmd.Args[1:], got, code, p.text())
	}
	return p
}

func (p *process) said(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.text(), text) {
			p.t.Errorf("%v did not say %q:\n%s", p.cmd.Args[1:], text, p.text())
		}
	}
	return p
}

func (p *process) await(text string) *process {
	p.t.Helper()
	seen := false
	defer func() {
		if !seen {
			p.t.Log(p.text())
		}
	}()
	servertest.Eventually(p.t, text, func() bool { return strings.Contains(p.text(), text) })
	seen = true
	return p
}

func (p *process) press(keys string) *process {
	if _, err := p.terminal.WriteString(keys); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (p *process) signal(s os.Signal) *process {
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
	return p
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// inPlaceOf gives a node the addresses of one that has stopped.
func inPlaceOf(n *servertest.Node) servertest.Option {
	return func(c *config.Config) { c.Server.ListenAddr, c.Server.GRPCListenAddr = n.Addrs.HTTP, n.Addrs.GRPC }
}

func stop(t *testing.T, n *servertest.Node) {
	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
}

// messages returns the texts in a thread, newest first.
func messages(n *servertest.Node, thread string) (texts []string) {
	for _, text := range n.Owner().Get("/threads/" + thread + "/messages").Get("items.#.content_md").Array() {
		texts = append(texts, text.String())
	}
	return texts
}

func say(n *servertest.Node, thread, text string) string {
	return n.Owner().Post("/threads/"+thread+"/messages", servertest.J{"content_md": text}).Want(201).Text("id")
}
