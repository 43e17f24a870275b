package embedded

import (
	"bytes"
	"context"
	"log/slog"
	"regexp"
	"strings"
)

// serverLog passes PostgreSQL's log on, line by line, and keeps the last lines to explain a failure.
type serverLog struct {
	logger  *slog.Logger
	partial []byte
	recent  []string
}

// routine matches progress notes and sessions that end with a shutdown or with their client.
var routine = regexp.MustCompile(`^(00000 LOG|(57P0[13]|08...) \w+):`)

// Write takes any piece of the log.
func (l *serverLog) Write(p []byte) (int, error) {
	const keep = 5
	l.partial = append(l.partial, p...)
	for {
		raw, rest, whole := bytes.Cut(l.partial, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		line := string(raw)
		l.partial = rest
		l.recent = append(l.recent[max(0, len(l.recent)-keep+1):], line)

		level := slog.LevelWarn
		if routine.MatchString(line) && !strings.Contains(line, "terminated by signal") {
			level = slog.LevelDebug
		}
		l.logger.Log(context.Background(), level, "postgres", "line", line)
	}
}
