// Package config reads the server's settings: defaults first, then a YAML file, then the environment.
//
// Each key is declared once, in keys.go. Its default, its parsing, its range check and its row in
// docs/configuration.md all follow from that declaration.
package config

//go:generate go run ./refgen ../../../docs/configuration.md

import (
	"log/slog"
	"net/netip"
	"time"

	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/incoming/format"
)

// Config holds every setting, in a field named after its key.
type Config struct {
	DataDir   string
	Database  Database
	Server    Server
	Log       Log
	Telemetry Telemetry
	Auth      Auth
	Identity  Identity
	HTTP      HTTP
	WebhookIn WebhookIn
	Message   Message
	Thread    Thread
	RateLimit RateLimit
	Sync      Sync
	Retention Retention
	Audit     Audit
	Webhook   Webhook
	Egress    Egress
}

// Database holds the database.* keys.
type Database struct {
	URL, ListenURL secret.Text
	MaxConnections int
	TxRetryMax     int
}

// Server holds the server.* keys.
type Server struct {
	Role                                       Role
	ListenAddr, GRPCListenAddr                 string
	InternalListenAddr, InternalGRPCListenAddr string
	// PublicURL has no trailing slash. If it is empty, the server derives it from the address it
	// has bound, since only then is a port of 0 known.
	PublicURL                       string
	TrustedProxies                  []netip.Prefix
	TLSCertFile, TLSKeyFile         string
	RequestTimeout, ShutdownTimeout time.Duration
	MaxConnections                  int
}

// Role is the part of the work that a node does.
type Role string

// The values of server.role.
const (
	RoleAll    Role = "all"
	RoleAPI    Role = "api"
	RoleWorker Role = "worker"
)

// ServesAPI reports whether the node opens the public listeners.
func (r Role) ServesAPI() bool { return r != RoleWorker }

// RunsWorkers reports whether the node runs deliveries and other background jobs.
func (r Role) RunsWorkers() bool { return r != RoleAPI }

// Log holds the log.* keys.
type Log struct {
	Level  slog.Level
	Format LogFormat
}

// LogFormat is the encoding of log lines.
type LogFormat string

// The values of log.format.
const (
	LogAuto LogFormat = "auto"
	LogText LogFormat = "text"
	LogJSON LogFormat = "json"
)

// JSON reports whether to write JSON, given whether the log goes to a terminal.
func (f LogFormat) JSON(terminal bool) bool { return f == LogJSON || f == LogAuto && !terminal }

// Telemetry holds the telemetry.* keys.
type Telemetry struct {
	OTLPEndpoint     string
	TraceSampleRatio float64
}

// Auth holds the auth.* keys.
type Auth struct {
	TokenPepperRef           string
	SessionTTL, StepUpMaxAge time.Duration
}

// Identity holds the identity.* keys.
type Identity struct {
	LastActiveGranularity time.Duration
}

// HTTP holds the http.* keys.
type HTTP struct {
	MaxJSONBodyBytes, MaxBufferedBodyBytes Bytes
	MaxJSONDepth                           int
	ReadTimeout                            time.Duration
}

// Bytes is a size in bytes. It is written as a plain number or with a unit, as in 8MiB.
type Bytes int64

// WebhookIn holds the webhook_in.* keys.
type WebhookIn struct {
	MaxBodyBytes   Bytes
	FormatsEnabled []format.Name
}

// Message holds the message.* keys.
type Message struct {
	MaxContentBytes, QueueMaxBytes Bytes
	QueueMaxItems                  int
}

// Thread holds the thread.* keys.
type Thread struct {
	TitleMaxChars int
}

// RateLimit holds the ratelimit.* keys.
type RateLimit struct {
	RL       RateClasses
	RedisURL secret.Text
}

// RateClasses holds the ratelimit.rl.* keys.
type RateClasses struct {
	WebhookIn, PublicAuth, Admin, Write, Read Rate
}

// Rate is the allowance of one class. It converts to ratelimit.Limit.
type Rate struct {
	PerMinute, Burst int
}

// Sync holds the sync.* keys.
type Sync struct {
	IdempotencyKeyTTL, EventRetention time.Duration
}

// Retention holds the retention.* keys.
type Retention struct {
	WebhookDeliveries time.Duration
}

// Audit holds the audit.* keys.
type Audit struct {
	DenyAggregateWindow time.Duration
}

// Webhook holds the webhook.* keys, which are about outgoing webhooks.
type Webhook struct {
	HMACMasterKeyRef                                  string
	AllowedHosts                                      []string
	DeliveryTimeout                                   time.Duration
	RetryBackoffBase, RetryBackoffCap, RetryMaxAge    time.Duration
	MaxConsecutiveFailures, MaxPendingPerSubscription int
	SecretRotationOverlap                             time.Duration
}

// Egress holds the egress.* keys.
type Egress struct {
	AllowedCIDRs []netip.Prefix
	CAFile       string
}
