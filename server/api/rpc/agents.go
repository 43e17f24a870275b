package rpc

import (
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/agents"
	"example.com/bothy/server/base/ids"
)

// Agents implements [bothyv1.AgentServiceServer].
type Agents struct {
	Runs *agents.Service
}

// CreateAgent implements [bothyv1.AgentServiceServer].
func (s Agents) CreateAgent(ctx context.Context, r *bothyv1.CreateAgentRequest) (*bothyv1.Agent, error) {
	return answer(agentOf)(s.Runs.CreateAgent(ctx, actorOf(ctx), r.GetHandle(), strings.TrimSpace(r.GetDisplayName())))
}

// GetAgent implements [bothyv1.AgentServiceServer].
func (s Agents) GetAgent(ctx context.Context, r *bothyv1.GetAgentRequest) (*bothyv1.Agent, error) {
	return answer(agentOf)(s.Runs.Agent(ctx, ids.Of(r.GetAgentId())))
}

// ListAgents implements [bothyv1.AgentServiceServer].
func (s Agents) ListAgents(ctx context.Context, r *bothyv1.ListAgentsRequest) (*bothyv1.ListAgentsResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]db.Principal, error) { return s.Runs.Agents(ctx, after, limit) },
		func(row db.Principal) ids.ID { return row.ID }, agentOf)
	return &bothyv1.ListAgentsResponse{Items: items, NextCursor: next}, err
}

// UpdateAgent implements [bothyv1.AgentServiceServer].
func (s Agents) UpdateAgent(ctx context.Context, r *bothyv1.UpdateAgentRequest) (*bothyv1.Agent, error) {
	return answer(agentOf)(s.Runs.RenameAgent(ctx, actorOf(ctx), ids.Of(r.GetAgentId()), strings.TrimSpace(r.GetDisplayName())))
}

// DeleteAgent implements [bothyv1.AgentServiceServer].
func (s Agents) DeleteAgent(ctx context.Context, r *bothyv1.DeleteAgentRequest) (*emptypb.Empty, error) {
	return done(s.Runs.RetireAgent(ctx, actorOf(ctx), ids.Of(r.GetAgentId())))
}

func agentOf(p db.Principal) *bothyv1.Agent {
	return &bothyv1.Agent{
		Id: p.ID.String(), Handle: p.Handle, DisplayName: p.DisplayName, CreatedAt: timestamppb.New(p.CreatedAt), DisabledAt: optionalTime(p.DisabledAt),
	}
}
