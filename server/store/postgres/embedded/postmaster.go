package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const pidFileName = "postmaster.pid"

// postmaster is one run of PostgreSQL's main process.
type postmaster struct {
	process *os.Process
	log     *serverLog
	// exited is closed once err is set.
	exited chan struct{}
	err    error
}

// start runs a postmaster and waits until it is ready, however long recovery from a crash takes.
func (c *cluster) start(ctx context.Context) (*postmaster, error) {
	home, err := c.claim(ctx)
	if err != nil {
		return nil, err
	}
	defer home.Close()
	if err := c.removeStaleLocks(); err != nil {
		return nil, err
	}

	p := &postmaster{log: &serverLog{logger: c.Logger}, exited: make(chan struct{})}
	cmd := c.command(context.WithoutCancel(ctx), home, "postgres", append([]string{"-D", c.path(clusterName)}, c.arguments()...)...)
	cmd.Stderr = p.log
	// Backends of a killed postmaster keep the log open until their statement ends.
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return nil, c.explain(err)
	}
	p.process = cmd.Process
	dismiss, err := c.watch(p.process.Pid)
	go func() {
		if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			p.err = err
		}
		dismiss()
		close(p.exited)
	}()
	if err == nil {
		err = poll(ctx, func() (bool, error) {
			select {
			case <-p.exited:
				return false, p.failure()
			default:
				file := c.readPIDFile()
				return file.pid == p.process.Pid && file.ready, nil
			}
		})
	}
	if err != nil {
		_ = p.stop()
		return nil, err
	}
	return p, nil
}

// watch has pid shut down when this process ends, however it ends: a shell waits on a pipe that the
// kernel closes then. Unlike a parent-death signal this works on macOS too. Signals that reach the
// whole service must not end the shell first.
func (c *cluster) watch(pid int) (dismiss func(), err error) {
	shell := c.account.command(context.Background(), "/bin/sh", "-c",
		`trap "" HUP INT TERM; read -r dismissed || kill -INT "$0"`, strconv.Itoa(pid))
	pipe, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return func() {}, err
	}
	return func() {
		_, _ = pipe.Write([]byte("\n"))
		_ = shell.Wait()
	}, nil
}

// stop tries a fast shutdown, then an immediate one, then SIGKILL. None of them loses a commit.
func (p *postmaster) stop() error {
	for _, step := range []struct {
		signal  syscall.Signal
		timeout time.Duration
	}{{syscall.SIGINT, 30 * time.Second}, {syscall.SIGQUIT, 10 * time.Second}, {syscall.SIGKILL, 5 * time.Second}} {
		_ = p.process.Signal(step.signal)
		select {
		case <-p.exited:
			if p.err != nil {
				return fmt.Errorf("embedded PostgreSQL: %w", p.failure())
			}
			return nil
		case <-time.After(step.timeout):
		}
	}
	return fmt.Errorf("embedded PostgreSQL: process %d does not end", p.process.Pid)
}

// failure describes the end of a postmaster that has exited.
func (p *postmaster) failure() error {
	if p.err == nil {
		return errors.New("the postmaster was shut down")
	}
	return fmt.Errorf("the postmaster ended (%w) after logging: %s", p.err, strings.Join(p.log.recent, "; "))
}

// pidFile is what postmaster.pid says. It is zero if there is none.
type pidFile struct {
	pid       int
	socketDir string
	ready     bool
}

func (c *cluster) readPIDFile() pidFile {
	const pidLine, socketDirLine, statusLine = 0, 4, 7
	data, _ := os.ReadFile(filepath.Join(c.dir(), pidFileName))
	lines := append(strings.Split(string(data), "\n"), make([]string, statusLine)...)
	pid, _ := strconv.Atoi(lines[pidLine])
	return pidFile{pid, lines[socketDirLine], strings.TrimSpace(lines[statusLine]) == "ready"}
}

// removeStaleLocks removes the lock files of a killed postmaster. The caller holds the lock on home, which
// proves that it is gone. PostgreSQL itself goes by the process id, and refuses to start if a zombie or
// another program has that id. The files of a postmaster that was started by hand are left alone.
func (c *cluster) removeStaleLocks() error {
	if dir := c.readPIDFile().socketDir; dir != ownSocketDir && dir != "" {
		return nil
	}
	if answers(socketDir(c.DataDir)) {
		return fmt.Errorf("a PostgreSQL that Bothy did not start runs in %s; stop it first", c.dir())
	}
	return errors.Join(os.RemoveAll(filepath.Join(c.dir(), pidFileName)), os.RemoveAll(filepath.Join(c.dir(), socketName+".lock")))
}
