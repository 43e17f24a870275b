package config

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/redis/go-redis/v9"

	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/base/typed"
)

// Counts and sizes fit 32 bits, so that no consumer has to guard a conversion.
const maxNumber = math.MaxInt32

func count(least int) kind[int] {
	return kind[int]{
		label: fmt.Sprintf("number, from %d", least),
		want:  fmt.Sprintf("a whole number from %d to %d", least, maxNumber),
		parse: func(text string) (int, error) { return strconv.Atoi(strings.ReplaceAll(text, "_", "")) },
		valid: func(n int) bool { return least <= n && n <= maxNumber },
	}
}

func oneOf[T ~string](values ...T) kind[T] {
	return kind[T]{
		label:   "`" + join(values, "`, `") + "`",
		want:    "one of " + join(values, ", "),
		choices: strings.Fields(join(values, " ")),
		parse:   func(text string) (T, error) { return T(strings.ToLower(text)), nil },
		valid:   func(value T) bool { return slices.Contains(values, value) },
	}
}

var (
	ratio = kind[float64]{
		label: "0 to 1",
		want:  "a number from 0 to 1, such as 0.25",
		parse: func(text string) (float64, error) { return strconv.ParseFloat(text, 64) },
		valid: func(r float64) bool { return 0 <= r && r <= 1 },
	}
	size = kind[Bytes]{
		label: "size",
		want:  "a size above 0 and below 2GiB, such as 65536, 512KiB or 8MiB",
		parse: parseBytes,
		valid: func(n Bytes) bool { return 0 < n && n <= maxNumber },
	}
	duration = kind[time.Duration]{
		label: "duration",
		want:  "a duration above 0 with its unit, such as 15s, 5m, 72h or 30d",
		parse: parseDuration,
		valid: func(d time.Duration) bool { return d > 0 },
	}
	durationOrZero = kind[time.Duration]{
		label: "duration or 0",
		want:  "0 or " + duration.want,
		parse: parseDuration,
		valid: func(d time.Duration) bool { return d >= 0 },
	}
	logLevel = kind[slog.Level]{
		label:   "`debug`, `info`, `warn`, `error`",
		want:    "one of debug, info, warn, error",
		choices: []string{"debug", "info", "warn", "error"},
		parse: func(text string) (level slog.Level, err error) {
			err = level.UnmarshalText([]byte(text))
			return level, err
		},
	}
	filePath = kind[string]{label: "path", parse: verbatim[string]}
	keyRef   = kind[string]{
		label: "`file:PATH` or `env:NAME`",
		want:  "file:PATH or env:NAME, which says where the key is, not the key itself",
		parse: verbatim[string],
		valid: secret.ValidRef,
	}
	address = kind[string]{
		label: "address",
		want:  "a host and a port, such as 127.0.0.1:8080 or [::1]:8080",
		parse: verbatim[string],
		valid: func(addr string) bool {
			host, port, err := net.SplitHostPort(addr)
			_, portErr := strconv.ParseUint(port, 10, 16)
			return err == nil && portErr == nil && !strings.ContainsAny(host, `/@*"' `)
		},
	}
	hostEntry = kind[string]{label: "`host` or `host:port`", parse: verbatim[string]}
	network   = kind[netip.Prefix]{
		label: "network",
		want:  "a network or an address, such as 10.0.0.0/8 or 192.0.2.7",
		parse: parseNetwork,
		valid: netip.Prefix.IsValid,
	}
	webURL = kind[string]{
		label: "URL",
		want:  "an http:// or https:// URL without credentials, query or fragment, such as https://bothy.example.com",
		parse: func(text string) (string, error) { return strings.TrimRight(text, "/"), nil },
		valid: func(text string) bool {
			u, err := url.Parse(text)
			return err == nil && (u.Scheme == "http" || u.Scheme == "https") &&
				u.Hostname() != "" && u.User == nil && !strings.ContainsAny(text, "?# ")
		},
	}
	postgresURL = kind[secret.Text]{
		label: "URL, secret",
		want: "a PostgreSQL URL such as postgres://user:password@db.example.com:5432/bothy, " +
			"with special characters in the password percent-encoded and any file it names readable",
		parse: verbatim[secret.Text],
		valid: func(text secret.Text) bool {
			_, err := pgconn.ParseConfig(text.Reveal())
			return err == nil && postgresPattern.MatchString(text.Reveal())
		},
	}
	redisURL = kind[secret.Text]{
		label: "URL, secret",
		want:  "a redis://, rediss:// or unix:// URL such as redis://:password@cache.example.com:6379/0",
		parse: verbatim[secret.Text],
		valid: func(text secret.Text) bool {
			_, err := redis.ParseURL(text.Reveal())
			return err == nil
		},
	}
)

// postgresPattern begins a URL or keyword=value pairs. pgx would take any other text with an equals
// sign, such as a URL in quotes, for one such pair, and send it, password and all, to a default host.
var postgresPattern = regexp.MustCompile(`^(postgres(ql)?://|[a-z_]+ *=)`)

func verbatim[T ~string](text string) (T, error) { return T(text), nil }

// A bare K, M or G is left out: it is a power of 1024 to nginx and of 1000 to Kubernetes.
var byteUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
	"ki": 1 << 10, "kib": 1 << 10, "mi": 1 << 20, "mib": 1 << 20, "gi": 1 << 30, "gib": 1 << 30,
}

// A fraction has at most two digits, because the dot of 65.536 may well group thousands.
var bytesPattern = regexp.MustCompile(`^(\d+(?:\.\d\d?)?) ?([a-z]*)$`)

func parseBytes(text string) (Bytes, error) {
	match := bytesPattern.FindStringSubmatch(strings.ToLower(strings.ReplaceAll(text, "_", "")))
	if match == nil {
		return 0, strconv.ErrSyntax
	}
	n, err := strconv.ParseFloat(match[1], 64)
	unit, known := byteUnits[match[2]]
	if err != nil || !known || unit == 1 && n != math.Trunc(n) {
		return 0, strconv.ErrSyntax
	}
	return Bytes(min(n*unit, maxNumber+1)), nil
}

func parseDuration(text string) (time.Duration, error) {
	if d, ok := typed.Duration(text); ok {
		return d, nil
	}
	return 0, strconv.ErrSyntax
}

func parseNetwork(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}
