// Package job runs a command with its input, output and signals passed through, and records the result.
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
	// maxOutputBytes is how much of the end of the output is kept.
	maxOutputBytes = 16 << 10
	// waitDelay is how long background processes may keep the output pipes open after the command exits.
	waitDelay = 2 * time.Second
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
	// Output is the end of stdout and stderr combined. Truncated is set if there was more.
	Output    string
	Truncated bool
}

// Run runs argv with this process's input, output and signals.
func Run(argv []string) Result {
	var tail tailBuffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stdin, tee{os.Stdout, &tail}, tee{os.Stderr, &tail}, waitDelay
	if sameFile(os.Stdout, os.Stderr) { // A shared pipe preserves the order of the two streams.
		cmd.Stderr = cmd.Stdout
	}

	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(s) { // An ignored signal, as under nohup, stays ignored for the command.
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
	_ = cmd.Wait() // ProcessState has the result.
	close(ended)

	r := Result{Code: cmd.ProcessState.ExitCode(), Took: time.Since(began)}
	r.Output, r.Truncated = tail.text()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		r.Signal, r.Code = status.Signal(), signalBase+int(status.Signal())
	}
	return r
}

func forward(signals <-chan os.Signal, to *os.Process, ended <-chan struct{}) {
	for {
		select {
		case s := <-signals:
			// The terminal already signals the command on Ctrl-C, and many programs skip their clean-up on a second one.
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

// tee forwards output and records its end.
type tee struct {
	out  io.Writer
	tail *tailBuffer
}

// Write fails only on a broken pipe, which the command would see without the wrapper too. Other errors, such
// as a full disk under the log file, must not kill the command.
func (t tee) Write(p []byte) (int, error) {
	t.tail.add(p)
	if _, err := t.out.Write(p); errors.Is(err, syscall.EPIPE) {
		return 0, err
	}
	return len(p), nil
}

// tailBuffer keeps the last maxOutputBytes that were added.
type tailBuffer struct {
	mu    sync.Mutex
	bytes []byte
	total int64
}

func (b *tailBuffer) add(p []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += int64(len(p))
	if b.bytes = append(b.bytes, p...); len(b.bytes) > 2*maxOutputBytes {
		b.bytes = append(b.bytes[:0], b.bytes[len(b.bytes)-maxOutputBytes:]...)
	}
}

func (b *tailBuffer) text() (_ string, truncated bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.bytes[max(0, len(b.bytes)-maxOutputBytes):]), b.total > maxOutputBytes
}
