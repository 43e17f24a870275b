package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"example.com/bothy/gateway"
	"example.com/bothy/server/api/admission"
	"example.com/bothy/server/api/intercept"
)

const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// grpcWorkers is how many goroutines are reused for calls, which saves growing a new stack for each.
	grpcWorkers = 128
	// grpcOverhead is room for the fields around a body, so that the chain is the one to refuse a body
	// that is a little too large, with an error that names the limit.
	grpcOverhead = 64 << 10
	// The flow control windows are fixed, where gRPC would grow them: admission counts on a call that waits to be
	// received holding no more than a small body.
	grpcStreamWindow, grpcConnWindow = admission.SmallBody, 1 << 20
	// grpcReadBuffer is small because idle connections hold one too. Larger frames bypass it.
	grpcReadBuffer = 1 << 10
	http2Streams   = 100
)

// frontend is the HTTP and gRPC servers of a node.
type frontend struct {
	*Server
	chain  *intercept.Chain
	health *health.Server
	gate   *admission.Gate
	drains []func(context.Context) error
}

// serve answers on the sockets until the node stops.
func (s *Server) serve(ctx context.Context, c *core, on sockets) (err error) {
	draining, drain := context.WithCancel(context.Background())
	f := &frontend{Server: s, health: health.NewServer()}
	if f.gate, err = s.startGate(draining); err != nil {
		drain()
		return err
	}
	s.onStop(func(ctx context.Context) error {
		f.health.Shutdown()
		drain()
		var all errgroup.Group
		for _, drain := range f.drains {
			all.Go(func() error { return drain(ctx) })
		}
		return all.Wait()
	})
	if f.chain, err = s.newChain(draining, c); err != nil {
		return err
	}
	local := f.chain.Local()
	s.registerPublic(local, c)
	edge := gateway.New(gateway.Options{
		Core: local, Logger: s.telemetry.Logger,
		MaxJSONDepth: s.cfg.HTTP.MaxJSONDepth, Bodies: f.gate.Bodies,
	})

	handler, err := edge.Internal(ctx, s.probes(draining, c, edge.NotFound))
	if err != nil {
		return err
	}
	f.serveHTTP(on.internalHTTP, nil, nil, handler)
	f.serveGRPC(on.internalGRPC, nil, nil, func(g reflection.GRPCServer) { s.registerInternal(g, c) })

	if s.cfg.Server.Role.ServesAPI() {
		proxies := s.cfg.Server.TrustedProxies
		pages, err := s.newConsole(local, edge)
		if err != nil {
			return err
		}
		if handler, err = edge.Public(ctx, proxies, pages); err != nil {
			return err
		}
		f.serveHTTP(on.http, on.tls, proxies, handler)
		f.serveGRPC(on.grpc, on.tls, proxies, func(g reflection.GRPCServer) {
			s.registerPublic(g, c)
			reflection.Register(g)
		})
	}
	s.telemetry.Logger.InfoContext(ctx, "ready", "version", Version(), "role", s.cfg.Server.Role, "url", s.PublicURL,
		"http", s.Addrs.HTTP, "grpc", s.Addrs.GRPC, "internal_http", s.Addrs.InternalHTTP, "internal_grpc", s.Addrs.InternalGRPC)
	return nil
}

func (f *frontend) serveHTTP(on net.Listener, secure *tls.Config, proxies []netip.Prefix, handler http.Handler) {
	on = f.gate.Listen(on, maxHeaderBytes+admission.SmallBody, proxies)
	server := &http.Server{
		ConnState: admission.ConnState, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: http2Streams},
		Handler: admission.Handler(handler), TLSConfig: secure.Clone(), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: min(headerTimeout, f.cfg.HTTP.ReadTimeout), ReadTimeout: f.cfg.HTTP.ReadTimeout, IdleTimeout: idleTimeout,
		WriteTimeout: 2*f.cfg.HTTP.ReadTimeout + f.cfg.Server.RequestTimeout, // Reading, working and writing.
		ErrorLog:     slog.NewLogLogger(f.telemetry.Logger.Handler(), slog.LevelDebug),
	}
	f.drains = append(f.drains, func(ctx context.Context) error {
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	})
	go func() {
		if secure != nil {
			f.reportFailure(server.ServeTLS(on, "", ""))
		} else {
			f.reportFailure(server.Serve(on))
		}
	}()
}

func (f *frontend) serveGRPC(on net.Listener, secure *tls.Config, proxies []netip.Prefix, register func(reflection.GRPCServer)) {
	largest := max(f.chain.BodyLimit.Bytes, f.chain.HookBodyLimit.Bytes) + grpcOverhead
	on = f.gate.Listen(on, largest, proxies)
	options := []grpc.ServerOption{
		grpc.UnaryInterceptor(f.chain.Unary(proxies)), grpc.ChainStreamInterceptor(f.chain.Stream(proxies)),
		grpc.NumStreamWorkers(grpcWorkers),
		grpc.MaxRecvMsgSize(int(largest)),
		grpc.ForceServerCodecV2(f.chain.Codec()),
		grpc.StaticStreamWindowSize(grpcStreamWindow), grpc.StaticConnWindowSize(grpcConnWindow), grpc.ReadBufferSize(grpcReadBuffer),
		grpc.MaxHeaderListSize(maxHeaderBytes), grpc.ConnectionTimeout(headerTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout, Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}),
	}
	if secure != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(secure)))
	}
	server := f.gate.NewGRPCServer(options...)
	grpc_health_v1.RegisterHealthServer(server, f.health)
	register(server)
	f.drains = append(f.drains, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, server.Stop)()
		server.GracefulStop()
		return nil
	})
	go func() { f.reportFailure(server.Serve(on)) }()
}

// reportFailure passes on the error of a server that has stopped by itself. Only the first is kept.
func (f *frontend) reportFailure(err error) {
	if err == nil || errors.Is(err, http.ErrServerClosed) || errors.Is(err, grpc.ErrServerStopped) {
		return
	}
	select {
	case f.failed <- err:
	default:
	}
}
