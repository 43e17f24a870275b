package rpc

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/agents"
	"example.com/bothy/server/base/ids"
)

// Runs implements [bothyv1.RunServiceServer].
type Runs struct {
	Runs *agents.Service
}

// ListRuns implements [bothyv1.RunServiceServer].
func (s Runs) ListRuns(ctx context.Context, r *bothyv1.ListRunsRequest) (*bothyv1.ListRunsResponse, error) {
	items, next, err := page(r,
		func(before ids.ID, limit int32) ([]db.Run, error) {
			return s.Runs.Runs(ctx, actorOf(ctx), db.RunState(r.GetState()), before, limit)
		},
		func(row db.Run) ids.ID { return row.ID }, runOf)
	return &bothyv1.ListRunsResponse{Items: items, NextCursor: next}, err
}

// GetRun implements [bothyv1.RunServiceServer].
func (s Runs) GetRun(ctx context.Context, r *bothyv1.GetRunRequest) (*bothyv1.Run, error) {
	return answer(runOf)(s.Runs.Run(ctx, ids.Of(r.GetRunId())))
}

// StartRun implements [bothyv1.RunServiceServer].
func (s Runs) StartRun(ctx context.Context, r *bothyv1.StartRunRequest) (*bothyv1.Run, error) {
	return answer(runOf)(s.Runs.Advance(ctx, actorOf(ctx), ids.Of(r.GetRunId()), db.RunStateRunning))
}

// FinishRun implements [bothyv1.RunServiceServer].
func (s Runs) FinishRun(ctx context.Context, r *bothyv1.FinishRunRequest) (*bothyv1.Run, error) {
	return answer(runOf)(s.Runs.Advance(ctx, actorOf(ctx), ids.Of(r.GetRunId()), cmp.Or(db.RunState(r.GetState()), db.RunStateCompleted)))
}

func runOf(r db.Run) *bothyv1.Run {
	return &bothyv1.Run{
		Id: r.ID.String(), AgentId: r.AgentID.String(), MessageId: r.MessageID.String(), ThreadId: r.ThreadID.String(),
		State: string(r.State), CreatedAt: timestamppb.New(r.CreatedAt), UpdatedAt: timestamppb.New(r.UpdatedAt),
	}
}
