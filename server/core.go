package server

import (
	"context"
	"time"

	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/grants"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/agents"
	"example.com/bothy/server/api/rpc"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/egress"
	"example.com/bothy/server/base/ratelimit"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/incoming"
	"example.com/bothy/server/incoming/format"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/outgoing"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/idempotency"
	"example.com/bothy/server/store/postgres"
)

// core is the domains of one node.
type core struct {
	keys        instance.Keys
	limiter     *ratelimit.Limiter
	trail       *audit.Trail
	log         *eventlog.Log
	maintenance *instance.Maintenance
	idempotency *idempotency.Keys
	identity    *identity.Service
	grants      *grants.Service
	chat        *chat.Service
	agents      *agents.Service
	apps        *apps.Service
	incoming    *incoming.Service
	outgoing    *outgoing.Service
}

func (s *Server) newCore(ctx context.Context, db *postgres.DB, now func() time.Time) (c *core, err error) {
	cfg, logger := s.cfg, s.telemetry.Logger
	c = &core{trail: audit.NewTrail(db.Queries, cfg.Audit.DenyAggregateWindow, now, logger)}
	if c.keys, err = instance.LoadKeys(ctx, db.Queries, cfg.Auth.TokenPepperRef, cfg.Webhook.HMACMasterKeyRef); err != nil {
		return nil, err
	}
	if c.limiter, err = s.newLimiter(now); err != nil {
		return nil, err
	}
	c.log = eventlog.New(db, now, logger)
	c.log.Authz = authz.New(db.Queries, c.trail)
	if c.log.Rights, err = authz.NewVersionTracker(ctx, db.Queries); err != nil {
		return nil, err
	}
	c.maintenance = instance.NewMaintenance(c.log)
	c.idempotency = &idempotency.Keys{Log: c.log, Pepper: c.keys.Pepper, TTL: cfg.Sync.IdempotencyKeyTTL}
	c.identity = &identity.Service{
		Log: c.log, Trail: c.trail, Limiter: c.limiter, Pepper: c.keys.Pepper,
		SessionTTL: cfg.Auth.SessionTTL, StepUpMaxAge: cfg.Auth.StepUpMaxAge, LastUsedGranularity: cfg.Identity.LastActiveGranularity,
	}
	c.grants = &grants.Service{Log: c.log}
	limits := chat.Limits{
		ContentBytes: int(cfg.Message.MaxContentBytes), TitleChars: cfg.Thread.TitleMaxChars,
		Queue: chat.QueueLimits{Items: cfg.Message.QueueMaxItems, Bytes: int(cfg.Message.QueueMaxBytes), Timeout: cfg.Server.RequestTimeout},
	}
	if c.chat, err = chat.New(c.log, c.keys.Pepper, limits, s.telemetry.Meter); err != nil {
		return nil, err
	}
	c.agents = &agents.Service{Log: c.log, Chat: c.chat}
	c.apps = &apps.Service{Log: c.log}
	c.incoming = incoming.New(incoming.Options{
		Log: c.log, Chat: c.chat, Apps: c.apps, Pepper: c.keys.Pepper, PublicURL: s.PublicURL,
		LastUsedGranularity: cfg.Identity.LastActiveGranularity,
		Parser: format.Parser{
			Enabled: cfg.WebhookIn.FormatsEnabled, MaxContentBytes: limits.ContentBytes, MaxTitleChars: limits.TitleChars,
			MaxDepth: cfg.HTTP.MaxJSONDepth,
		},
	})
	if c.outgoing, err = s.newOutgoing(c); err != nil {
		return nil, err
	}
	c.subscribe()
	return c, nil
}

// subscribe lets the upper domains react to the lower ones, which cannot import them. A change
// commits only with all of its reactions.
func (c *core) subscribe() {
	c.chat.BeforeHumanPost = append(c.chat.BeforeHumanPost, c.agents.Trigger)
	c.chat.BeforeArchived = append(c.chat.BeforeArchived, incoming.RevokeOfChannel)
	c.chat.BeforeThreadsDeleted = append(c.chat.BeforeThreadsDeleted, agents.DeleteRunsOfThreads)
	c.apps.BeforeUninstalled = append(c.apps.BeforeUninstalled, incoming.RevokeOfApp, c.outgoing.DisableUninstalled)
	c.apps.OnInstalled = append(c.apps.OnInstalled, c.outgoing.SubscribeInstalled)
	c.apps.BeforeResumed = append(c.apps.BeforeResumed, outgoing.WakeResumed)
}

func (s *Server) newOutgoing(c *core) (*outgoing.Service, error) {
	cfg := s.cfg.Webhook
	hosts, err := egress.ParseHosts(cfg.AllowedHosts)
	if err != nil {
		return nil, err
	}
	roots, err := egress.LoadRoots(s.cfg.Egress.CAFile)
	if err != nil {
		return nil, err
	}
	service, err := outgoing.New(outgoing.Options{
		Chat: c.chat, Overlap: cfg.SecretRotationOverlap,
		Delivery: delivery.Options{
			Log: c.log, Master: c.keys.Master, Envelope: rpc.Envelope,
			Hosts: hosts, AllowedCIDRs: s.cfg.Egress.AllowedCIDRs, Roots: roots,
			Retry: delivery.Retry{
				Base: cfg.RetryBackoffBase, Cap: cfg.RetryBackoffCap, MaxAge: cfg.RetryMaxAge, MaxFailures: cfg.MaxConsecutiveFailures,
			},
			Timeout: cfg.DeliveryTimeout, DatabaseTimeout: s.cfg.Server.RequestTimeout, MaxPending: int64(cfg.MaxPendingPerSubscription),
			UserAgent: "Bothy/" + Version(), Tracer: s.telemetry.Tracer, Meter: s.telemetry.Meter,
		},
	})
	if err == nil {
		s.onStop(func(context.Context) error { service.Close(); return nil })
	}
	return service, err
}

func (s *Server) newLimiter(now func() time.Time) (*ratelimit.Limiter, error) {
	rl := s.cfg.RateLimit.RL
	limiter, err := ratelimit.New(ratelimit.Options{
		RedisURL: s.cfg.RateLimit.RedisURL, Logger: s.telemetry.Logger, Now: now,
		Limits: map[ratelimit.Class]ratelimit.Limit{
			ratelimit.WebhookIn:  ratelimit.Limit(rl.WebhookIn),
			ratelimit.PublicAuth: ratelimit.Limit(rl.PublicAuth),
			ratelimit.Admin:      ratelimit.Limit(rl.Admin),
			ratelimit.Write:      ratelimit.Limit(rl.Write),
			ratelimit.Read:       ratelimit.Limit(rl.Read),
		},
	})
	if err == nil {
		s.onStop(func(context.Context) error { limiter.Close(); return nil })
	}
	return limiter, err
}
