package rpc

import (
	"context"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/ops/instance"
)

// Instance implements [bothyv1.InstanceServiceServer].
type Instance struct {
	Maintenance        *instance.Maintenance
	Trail              *audit.Trail
	Version, PublicURL string
}

// GetInstance implements [bothyv1.InstanceServiceServer].
func (s Instance) GetInstance(ctx context.Context, _ *bothyv1.GetInstanceRequest) (*bothyv1.Instance, error) {
	return answer(s.instanceOf)(s.Maintenance.On(ctx, actorOf(ctx).Rights))
}

// SetMaintenance implements [bothyv1.InstanceServiceServer].
func (s Instance) SetMaintenance(ctx context.Context, r *bothyv1.SetMaintenanceRequest) (*bothyv1.Instance, error) {
	return s.instanceOf(r.GetEnabled()), s.Maintenance.Set(ctx, actorOf(ctx), r.GetEnabled())
}

// ListAuditEvents implements [bothyv1.InstanceServiceServer].
func (s Instance) ListAuditEvents(ctx context.Context, r *bothyv1.ListAuditEventsRequest) (*bothyv1.ListAuditEventsResponse, error) {
	filter := db.ListAuditEventsParams{Action: r.GetAction(), ActorID: ids.Of(r.GetActorId()), TargetID: ids.Of(r.GetTargetId())}
	items, next, err := page(r,
		func(before ids.ID, limit int32) ([]db.ListAuditEventsRow, error) {
			filter.Before, filter.MaxRows = before, limit
			return s.Trail.List(ctx, filter)
		},
		func(row db.ListAuditEventsRow) ids.ID { return row.AuditEvent.ID }, auditEventOf)
	return &bothyv1.ListAuditEventsResponse{Items: items, NextCursor: next}, err
}

func (s Instance) instanceOf(maintenance bool) *bothyv1.Instance {
	return &bothyv1.Instance{Version: s.Version, PublicUrl: s.PublicURL, Maintenance: maintenance}
}

func auditEventOf(row db.ListAuditEventsRow) *bothyv1.AuditEvent {
	e, details := row.AuditEvent, &structpb.Struct{}
	_ = details.UnmarshalJSON(e.Details) // The column is jsonb, and package audit writes only objects.
	return &bothyv1.AuditEvent{
		Id: e.ID.String(), OccurredAt: timestamppb.New(e.OccurredAt), ActorId: e.ActorID.String(), ActorHandle: row.ActorHandle,
		Action: e.Action, Outcome: string(e.Outcome), TargetId: optional(e.TargetID.String()), Reason: optional(e.Reason),
		Count: e.Count, Details: details,
	}
}
