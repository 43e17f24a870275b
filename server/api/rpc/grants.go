package rpc

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/grants"
	"example.com/bothy/server/api/intercept"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
)

// Grants implements [bothyv1.GrantServiceServer].
type Grants struct {
	Grants *grants.Service
}

const capabilityManage = "manage"

// CreateGrant implements [bothyv1.GrantServiceServer].
func (s Grants) CreateGrant(ctx context.Context, r *bothyv1.CreateGrantRequest) (*bothyv1.Grant, error) {
	target := intercept.From(ctx).Target
	if kind := targetKind(target.SpaceID, target.ChannelID); kind != r.GetTargetKind() {
		return nil, fault.At("/target_id", fault.Invalid, "Give the id of a space or a channel as target_kind says, or none for the instance.")
	}
	access := authz.Access{Level: authz.LevelOf(db.GrantLevel(r.GetLevel())), Manage: slices.Contains(r.GetCapabilities(), capabilityManage)}
	return answer(grantOf)(s.Grants.Create(ctx, actorOf(ctx), ids.Of(r.GetSubjectId()), target, access))
}

// GetGrant implements [bothyv1.GrantServiceServer].
func (s Grants) GetGrant(ctx context.Context, r *bothyv1.GetGrantRequest) (*bothyv1.Grant, error) {
	return answer(grantOf)(s.Grants.Get(ctx, ids.Of(r.GetGrantId())))
}

// ListGrants implements [bothyv1.GrantServiceServer].
func (s Grants) ListGrants(ctx context.Context, r *bothyv1.ListGrantsRequest) (*bothyv1.ListGrantsResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]grants.Grant, error) {
			return s.Grants.List(ctx, intercept.From(ctx).Target, ids.Of(r.GetSubjectId()), after, limit)
		},
		func(row grants.Grant) ids.ID { return row.Grant.ID }, grantOf)
	return &bothyv1.ListGrantsResponse{Items: items, NextCursor: next}, err
}

// DeleteGrant implements [bothyv1.GrantServiceServer].
func (s Grants) DeleteGrant(ctx context.Context, r *bothyv1.DeleteGrantRequest) (*emptypb.Empty, error) {
	return done(s.Grants.Delete(ctx, actorOf(ctx), ids.Of(r.GetGrantId())))
}

func targetKind(space, channel ids.ID) string {
	switch {
	case !channel.IsZero():
		return "channel"
	case !space.IsZero():
		return "space"
	}
	return "instance"
}

func grantOf(row grants.Grant) *bothyv1.Grant {
	g := row.Grant
	grant := &bothyv1.Grant{
		Id: g.ID.String(), SubjectId: g.SubjectID.String(), Subject: principalOf(row.Principal),
		TargetKind: targetKind(g.SpaceID, g.ChannelID), TargetId: optional(cmp.Or(g.ChannelID, g.SpaceID).String()),
		Level: string(g.Level), CreatedBy: g.CreatedBy.String(), CreatedAt: timestamppb.New(g.CreatedAt),
	}
	if g.Manage {
		grant.Capabilities = []string{capabilityManage}
	}
	return grant
}
