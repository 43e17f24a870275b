// Package job runs a command as if nothing stood between it and its caller, and notes how it went.
package job

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// keptBytes is how much of the end of the output is kept.
	keptBytes = 16 << 10
	// lingerFor is how long what the command left in the background may hold its output open.
	lingerFor = 2 * time.Second
)

// The exit codes that shells use.
const (
	cannotRun  = 126
	notFound   = 127
	signalBase = 128
)

// Result is how a command ended.
type Result struct {
	// Code is the exit code that a shell would report.
	Code int
	// Signal is what ended the command, or zero.
	Signal syscall.Signal
	// Err is why the command could not be started.
	Err  error
	Took time.Duration
	// Output is the end of what it wrote to both streams. Cut says that there was more.
	Output string
	Cut    bool
}

// Run runs argv with this process's input, output and signals.
func Run(argv []string) Result {
	var end ending
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stdin, tee{os.Stdout, &end}, tee{os.Stderr, &end}, lingerFor
	if sameFile(os.Stdout, os.Stderr) { // One pipe keeps the order of the two.
		cmd.Stderr = cmd.Stdout
	}

	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(s) { // As under nohup. The command then inherits that.
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A closed output must not end this process before it reports.

	began := time.Now()
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return Result{Code: notFound, Err: err}
	} else if err != nil {
		return Result{Code: cannotRun, Err: err}
	}
	ended := make(chan struct{})
	go forward(signals, cmd.Process, ended)
	_ = cmd.Wait() // The state says all there is to say.
	close(ended)

	r := Result{Code: cmd.ProcessState.ExitCode(), Took: time.Since(began)}
	r.Output, r.Cut = end.text()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		r.Signal, r.Code = status.Signal(), signalBase+int(status.Signal())
	}
	return r
}

func forward(signals <-chan os.Signal, to *os.Process, ended <-chan struct{}) {
	for {
		select {
		case s := <-signals:
			// A terminal sends its keys to the command too, and many take a second Ctrl-C as "stop cleaning up".
			if typed := s == syscall.SIGINT || s == syscall.SIGQUIT; !typed || !inForeground() {
				_ = to.Signal(s) // It may have just ended.
			}
		case <-ended:
			return
		}
	}
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

func sameFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// tee passes output on and keeps its end.
type tee struct {
	out io.Writer
	end *ending
}

// Write fails only if the reader has gone, which the command then learns as it would have. A full disk
// under its log must not end it.
func (t tee) Write(p []byte) (int, error) {
	t.end.add(p)
	if _, err := t.out.Write(p); errors.Is(err, syscall.EPIPE) {
		return 0, err
	}
	return len(p), nil
}

// ending holds the last bytes that were added.
type ending struct {
	mu    sync.Mutex
	bytes []byte
	total int64
}

func (e *ending) add(p []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total += int64(len(p))
	if e.bytes = append(e.bytes, p...); len(e.bytes) > 2*keptBytes {
		e.bytes = append(e.bytes[:0], e.bytes[len(e.bytes)-keptBytes:]...)
	}
}

func (e *ending) text() (_ string, cut bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return string(e.bytes[max(0, len(e.bytes)-keptBytes):]), e.total > keptBytes
}
