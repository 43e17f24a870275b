package telemetry

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	flushDelay = 100 * time.Millisecond
	flushSize  = 32 << 10
)

func newLogger(output *logBuffer, opts Options) *slog.Logger {
	level := &slog.HandlerOptions{Level: opts.Level}
	if opts.JSON {
		return slog.New(urgentHandler{slog.NewJSONHandler(output, level), output})
	}
	return slog.New(urgentHandler{slog.NewTextHandler(output, level), output})
}

// urgentHandler flushes after a warning or an error, which may be the last thing the process says.
type urgentHandler struct {
	slog.Handler
	output *logBuffer
}

// Handle implements [slog.Handler].
func (h urgentHandler) Handle(ctx context.Context, record slog.Record) error {
	err := h.Handler.Handle(ctx, record)
	if record.Level >= slog.LevelWarn {
		h.output.flush()
	}
	return err
}

// WithAttrs implements [slog.Handler].
func (h urgentHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return urgentHandler{h.Handler.WithAttrs(attrs), h.output}
}

// WithGroup implements [slog.Handler].
func (h urgentHandler) WithGroup(name string) slog.Handler {
	return urgentHandler{h.Handler.WithGroup(name), h.output}
}

// logBuffer spares each access line a system call. Unlike a bufio.Writer it never splits a line
// over two writes, and it carries on after a failed one, as when a full disk has room again.
type logBuffer struct {
	out io.Writer

	mu         sync.Mutex
	lines      []byte
	timer      *time.Timer // set while lines wait
	unbuffered bool
}

// Write takes one whole line.
func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, line...)
	if b.unbuffered || len(b.lines) >= flushSize {
		b.flushLocked()
	} else if b.timer == nil {
		b.timer = time.AfterFunc(flushDelay, b.flush)
	}
	return len(line), nil
}

func (b *logBuffer) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushLocked()
}

func (b *logBuffer) stopBuffering() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unbuffered = true
	b.flushLocked()
}

func (b *logBuffer) flushLocked() {
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
	if len(b.lines) > 0 {
		// There is nowhere to report that the log cannot be written.
		_, _ = b.out.Write(b.lines)
		b.lines = b.lines[:0]
	}
}
