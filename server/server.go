// Package server assembles a Bothy node and runs it. It is importable so that tests embed the real thing.
//
// core.go builds the domains and ties them together, api.go puts the interceptor chain and the services
// over them, listen.go opens the listeners, and background.go starts the background work.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"example.com/bothy/migrations"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/ops/telemetry"
	"example.com/bothy/server/store/postgres"
	"example.com/bothy/server/store/postgres/embedded"
)

// Options holds what a node takes from its process rather than from its configuration.
type Options struct {
	// Log takes the log, and LogIsTerminal says whether a person is reading it.
	Log           io.Writer
	LogIsTerminal bool
	// Now is the clock. The default is the real one.
	Now func() time.Time
	// SpanExporter takes the spans in place of telemetry.otlp_endpoint.
	SpanExporter sdktrace.SpanExporter
}

// Server is a running node.
type Server struct {
	// Addrs holds the addresses that were bound.
	Addrs Addrs
	// PublicURL is where senders reach the instance.
	PublicURL string
	// Welcome is set if this start was the first one on its database.
	Welcome *instance.Welcome

	cfg       config.Config
	telemetry *telemetry.Telemetry
	// stops undoes the start. It runs backwards.
	stops  []func(context.Context) error
	failed chan error
}

// Start starts a node and returns once it serves. ctx bounds only the start.
func Start(ctx context.Context, cfg config.Config, opts Options) (*Server, error) {
	cfg.Complete()
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	s := &Server{cfg: cfg, failed: make(chan error, 1)}
	if err := s.start(ctx, opts); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, opts Options) (err error) {
	cfg := s.cfg
	s.telemetry, err = telemetry.New(ctx, telemetry.Options{
		Level: cfg.Log.Level, JSON: cfg.Log.Format.JSON(opts.LogIsTerminal), Output: opts.Log, Version: Version(),
		OTLPEndpoint: cfg.Telemetry.OTLPEndpoint, SampleRatio: cfg.Telemetry.TraceSampleRatio, SpanExporter: opts.SpanExporter,
	})
	if err != nil {
		return err
	}
	s.onStop(s.telemetry.Shutdown)

	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	// The ports come first: a start that cannot have them changes nothing, and the URL may depend on them.
	sockets, err := s.bind(ctx)
	if err != nil {
		return err
	}
	db, err := s.openDatabase(ctx)
	if err != nil {
		return err
	}
	core, err := s.newCore(ctx, db, opts.Now)
	if err != nil {
		return err
	}
	if s.Welcome, err = instance.FirstStart(ctx, core.log, core.incoming, core.keys, cfg.DataDir); err != nil {
		return err
	}
	if err := core.outgoing.EnsureKey(ctx); err != nil { // Only now is the master key known to be the right one.
		return err
	}
	if err := s.runBackground(core); err != nil {
		return err
	}
	return s.serve(ctx, core, sockets)
}

func (s *Server) openDatabase(ctx context.Context) (*postgres.DB, error) {
	cfg := s.cfg.Database
	if cfg.URL == "" {
		own, err := embedded.Start(ctx, embedded.Options{DataDir: s.cfg.DataDir, Logger: s.telemetry.Logger})
		if err != nil {
			return nil, err
		}
		s.onStop(func(context.Context) error { return own.Stop() })
		cfg.URL = secret.Text(own.URL())
	}
	direct := cmp.Or(cfg.ListenURL, cfg.URL)
	if err := migrations.Apply(ctx, direct.Reveal()); err != nil {
		return nil, err
	}
	db, err := postgres.Open(ctx, postgres.Options{URL: cfg.URL, DirectURL: direct, MaxConnections: cfg.MaxConnections, TxRetries: cfg.TxRetryMax})
	if err != nil {
		return nil, err
	}
	s.onStop(func(context.Context) error { db.Close(); return nil })
	return db, nil
}

func (s *Server) onStop(stop func(context.Context) error) { s.stops = append(s.stops, stop) }

// Failed yields an error if a listener gives up. The node must then be stopped.
func (s *Server) Failed() <-chan error { return s.failed }

// Stop answers the calls that are under way, for up to server.shutdown_timeout, and ends the node.
func (s *Server) Stop() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), s.cfg.Server.ShutdownTimeout)
	defer cancel()
	for _, stop := range slices.Backward(s.stops) {
		err = errors.Join(err, stop(ctx))
	}
	s.stops = nil
	return err
}

// version is set by the linker in a release.
var version string

// Version returns the version of this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "dev")
	}
	return cmp.Or(version, "dev")
}
