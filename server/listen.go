package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"example.com/bothy/server/api/admission"
)

// Addrs holds the address of each listener. A worker has no public ones.
type Addrs struct {
	HTTP, GRPC                 string
	InternalHTTP, InternalGRPC string
}

// sockets holds the bound listeners of a node.
type sockets struct {
	http, grpc                 net.Listener
	internalHTTP, internalGRPC net.Listener
	// tls is for the two public listeners, and nil without a certificate.
	tls *tls.Config
}

func (s *Server) bind(ctx context.Context) (bound sockets, err error) {
	cfg := s.cfg.Server
	scheme := "http://"
	if cfg.TLSCertFile != "" {
		certificate, err := tls.LoadX509KeyPair(cfg.TLSCertFile, cfg.TLSKeyFile)
		if err != nil {
			return bound, fmt.Errorf("server.tls_cert_file and server.tls_key_file: %w", err)
		}
		scheme, bound.tls = "https://", &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}

	for _, l := range []struct {
		wanted      bool
		key, config string
		listener    *net.Listener
		addr        *string
	}{
		{cfg.Role.ServesAPI(), "server.listen_addr", cfg.ListenAddr, &bound.http, &s.Addrs.HTTP},
		{cfg.Role.ServesAPI(), "server.grpc_listen_addr", cfg.GRPCListenAddr, &bound.grpc, &s.Addrs.GRPC},
		{true, "server.internal_listen_addr", cfg.InternalListenAddr, &bound.internalHTTP, &s.Addrs.InternalHTTP},
		{true, "server.internal_grpc_listen_addr", cfg.InternalGRPCListenAddr, &bound.internalGRPC, &s.Addrs.InternalGRPC},
	} {
		if !l.wanted {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", l.config)
		if err != nil {
			return bound, fmt.Errorf("%s: %w. Stop what is using the address, or choose another", l.key, err)
		}
		s.onStop(func(context.Context) error { _ = listener.Close(); return nil }) // Its server may have closed it.
		*l.listener, *l.addr = listener, listener.Addr().String()
	}

	// Take the configured host, because a certificate is for a name, and the bound port, because 0 may be configured.
	host, _, _ := net.SplitHostPort(cfg.ListenAddr)
	_, port, _ := net.SplitHostPort(cmp.Or(s.Addrs.HTTP, cfg.ListenAddr))
	s.PublicURL = strings.TrimRight(cmp.Or(cfg.PublicURL, scheme+net.JoinHostPort(host, port)), "/")
	return bound, nil
}

// minGateBytes leaves room for many small requests even if http.max_buffered_body_bytes is set low.
const minGateBytes = 32 << 20

// startGate starts admission control, which bounds the connections and the memory that clients can hold.
func (s *Server) startGate(draining context.Context) (*admission.Gate, error) {
	// Without a limit the garbage collector lets the heap double, whatever the container allows. A GOMEMLIMIT
	// in the environment takes precedence.
	if _, err := memlimit.Set(); err != nil {
		s.telemetry.Logger.Debug("no memory limit found", "error", err)
	}
	dropped, err := s.telemetry.Meter.Int64Counter("bothy.connection.dropped",
		metric.WithDescription("Connections closed to make room, or because the client had stalled."))
	if err != nil {
		return nil, err
	}
	count := func(why admission.Reason, n int64) {
		dropped.Add(draining, n, metric.WithAttributes(attribute.String("bothy.reason", string(why))))
	}
	for _, why := range []admission.Reason{admission.TooManyConnections, admission.OverBudget, admission.Stalled} {
		count(why, 0) // Start each series at zero, or rate() would miss its first increase.
	}
	gate := admission.New(admission.Options{
		Connections: s.cfg.Server.MaxConnections, Timeout: s.cfg.HTTP.ReadTimeout, Dropped: func(why admission.Reason) { count(why, 1) },
		Bodies: admission.NewBodies(int64(s.cfg.HTTP.MaxBufferedBodyBytes)),
		Bytes:  int64(max(s.cfg.HTTP.MaxBufferedBodyBytes, 2*s.cfg.WebhookIn.MaxBodyBytes, minGateBytes)),
	})
	ctx, cancel := context.WithCancel(context.Background())
	s.onStop(func(context.Context) error { cancel(); return nil })
	go gate.Run(ctx, draining)
	return gate, nil
}
