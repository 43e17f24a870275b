package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"golang.org/x/net/netutil"
)

// Addrs holds the address of each listener. A worker has no public ones.
type Addrs struct {
	HTTP, GRPC                 string
	InternalHTTP, InternalGRPC string
}

// sockets is the bound listeners of a node.
type sockets struct {
	http, grpc                 net.Listener
	internalHTTP, internalGRPC net.Listener
	// tls is for the public two, and nil without a certificate.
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
		*l.listener, *l.addr = netutil.LimitListener(listener, cfg.MaxConnections), listener.Addr().String()
	}

	// The host is as it was configured, because a certificate is for a name. The port is as it was bound.
	host, _, _ := net.SplitHostPort(cfg.ListenAddr)
	_, port, _ := net.SplitHostPort(cmp.Or(s.Addrs.HTTP, cfg.ListenAddr))
	s.PublicURL = strings.TrimRight(cmp.Or(cfg.PublicURL, scheme+net.JoinHostPort(host, port)), "/")
	return bound, nil
}
