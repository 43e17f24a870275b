package server

import (
	"context"

	"google.golang.org/grpc"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/api/intercept"
	"example.com/bothy/server/api/rpc"
)

func (s *Server) newChain(draining context.Context, c *core) (*intercept.Chain, error) {
	return intercept.New(intercept.Options{
		Telemetry: s.telemetry, Rights: c.log.Rights, Identity: c.identity, Limiter: c.limiter, Incoming: c.incoming,
		Maintenance: c.maintenance, Authz: c.log.Authz, Idempotency: c.idempotency,
		Locators: map[string]authz.Locator{
			"user_id":      identity.LocatePrincipal,
			"principal_id": identity.LocatePrincipal,
			"token_id":     c.identity.LocateToken,
			"grant_id":     c.grants.Locate,
			"target_id":    c.chat.LocateAny,
			"space_id":     c.chat.LocateSpace,
			"channel_id":   c.chat.LocateChannel,
			"thread_id":    c.chat.LocateThread,
			"message_id":   c.chat.LocateMessage,
			"run_id":       c.agents.Locate,
			"webhook_id":   c.incoming.Locate,
		},
		BodyLimit:     call.Limit{Key: "http.max_json_body_bytes", Bytes: int64(s.cfg.HTTP.MaxJSONBodyBytes)},
		HookBodyLimit: call.Limit{Key: "webhook_in.max_body_bytes", Bytes: int64(s.cfg.WebhookIn.MaxBodyBytes)},
		Timeout:       s.cfg.Server.RequestTimeout,
		Draining:      draining,
	})
}

// registerInternal registers all that the internal listeners have of the API.
func (s *Server) registerInternal(r grpc.ServiceRegistrar, c *core) {
	bothyv1.RegisterHookServiceServer(r, rpc.Hooks{Incoming: c.incoming})
}

// registerPublic registers the whole API.
func (s *Server) registerPublic(r grpc.ServiceRegistrar, c *core) {
	s.registerInternal(r, c)
	bothyv1.RegisterSessionServiceServer(r, rpc.Sessions{Identity: c.identity})
	bothyv1.RegisterUserServiceServer(r, rpc.Users{Identity: c.identity})
	bothyv1.RegisterTokenServiceServer(r, rpc.Tokens{Identity: c.identity})
	bothyv1.RegisterGrantServiceServer(r, rpc.Grants{Grants: c.grants})
	bothyv1.RegisterSpaceServiceServer(r, rpc.Spaces{Chat: c.chat})
	bothyv1.RegisterChannelServiceServer(r, rpc.Channels{Chat: c.chat})
	bothyv1.RegisterThreadServiceServer(r, rpc.Threads{Chat: c.chat})
	bothyv1.RegisterMessageServiceServer(r, rpc.Messages{Chat: c.chat})
	bothyv1.RegisterEventServiceServer(r, &rpc.Events{Log: c.log})
	bothyv1.RegisterAgentServiceServer(r, rpc.Agents{Runs: c.agents})
	bothyv1.RegisterRunServiceServer(r, rpc.Runs{Runs: c.agents})
	bothyv1.RegisterAppServiceServer(r, rpc.Apps{Apps: c.apps})
	bothyv1.RegisterIncomingWebhookServiceServer(r, rpc.IncomingWebhooks{Incoming: c.incoming})
	bothyv1.RegisterWebhookServiceServer(r, rpc.Webhooks{Outgoing: c.outgoing})
	bothyv1.RegisterInstanceServiceServer(r, rpc.Instance{Maintenance: c.maintenance, Trail: c.trail, Version: Version(), PublicURL: s.PublicURL})
}
