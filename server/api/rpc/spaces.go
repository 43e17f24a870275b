package rpc

import (
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/chat"
)

// Spaces implements [bothyv1.SpaceServiceServer].
type Spaces struct {
	Chat *chat.Service
}

// CreateSpace implements [bothyv1.SpaceServiceServer].
func (s Spaces) CreateSpace(ctx context.Context, r *bothyv1.CreateSpaceRequest) (*bothyv1.Space, error) {
	return answer(spaceOf)(s.Chat.CreateSpace(ctx, actorOf(ctx), strings.TrimSpace(r.GetName())))
}

// GetSpace implements [bothyv1.SpaceServiceServer].
func (s Spaces) GetSpace(ctx context.Context, r *bothyv1.GetSpaceRequest) (*bothyv1.Space, error) {
	return answer(spaceOf)(s.Chat.Space(ctx, ids.Of(r.GetSpaceId())))
}

// ListSpaces implements [bothyv1.SpaceServiceServer].
func (s Spaces) ListSpaces(ctx context.Context, r *bothyv1.ListSpacesRequest) (*bothyv1.ListSpacesResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]db.Space, error) {
			return s.Chat.Spaces(ctx, actorOf(ctx), after, limit)
		},
		func(row db.Space) ids.ID { return row.ID }, spaceOf)
	return &bothyv1.ListSpacesResponse{Items: items, NextCursor: next}, err
}

// UpdateSpace implements [bothyv1.SpaceServiceServer].
func (s Spaces) UpdateSpace(ctx context.Context, r *bothyv1.UpdateSpaceRequest) (*bothyv1.Space, error) {
	return answer(spaceOf)(s.Chat.RenameSpace(ctx, actorOf(ctx), ids.Of(r.GetSpaceId()), strings.TrimSpace(r.GetName())))
}

// DeleteSpace implements [bothyv1.SpaceServiceServer].
func (s Spaces) DeleteSpace(ctx context.Context, r *bothyv1.DeleteSpaceRequest) (*emptypb.Empty, error) {
	return done(s.Chat.DeleteSpace(ctx, actorOf(ctx), ids.Of(r.GetSpaceId())))
}

// SetSpaceOperator implements [bothyv1.SpaceServiceServer].
func (s Spaces) SetSpaceOperator(ctx context.Context, r *bothyv1.SetSpaceOperatorRequest) (*bothyv1.Space, error) {
	return answer(spaceOf)(s.Chat.SetOperator(ctx, actorOf(ctx), ids.Of(r.GetSpaceId()), ids.Of(r.GetAgentId())))
}

func spaceOf(s db.Space) *bothyv1.Space {
	return &bothyv1.Space{Id: s.ID.String(), Name: s.Name, OperatorId: optional(s.OperatorID.String()), CreatedAt: timestamppb.New(s.CreatedAt)}
}
