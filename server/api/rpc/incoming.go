package rpc

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/api/intercept"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/incoming"
	"example.com/bothy/server/incoming/format"
)

// IncomingWebhooks implements [bothyv1.IncomingWebhookServiceServer].
type IncomingWebhooks struct {
	Incoming *incoming.Service
}

// CreateIncomingWebhook implements [bothyv1.IncomingWebhookServiceServer].
func (s IncomingWebhooks) CreateIncomingWebhook(ctx context.Context, r *bothyv1.CreateIncomingWebhookRequest) (*bothyv1.IncomingWebhookWithUrl, error) {
	return answer(issuedOf)(s.Incoming.Create(ctx, actorOf(ctx), incoming.NewWebhook{
		Channel: intercept.From(ctx).Target, Name: strings.TrimSpace(r.GetName()), App: ids.Of(r.GetAppId()), Thread: ids.Of(r.GetThreadId()),
		Template: r.GetTemplate(), GroupAlerts: r.GetGroupAlerts(), ExpectEvery: r.GetExpectEvery().AsDuration(),
	}))
}

// GetIncomingWebhook implements [bothyv1.IncomingWebhookServiceServer].
func (s IncomingWebhooks) GetIncomingWebhook(ctx context.Context, r *bothyv1.GetIncomingWebhookRequest) (*bothyv1.IncomingWebhook, error) {
	return answer(incomingWebhookOf)(s.Incoming.Get(ctx, ids.Of(r.GetWebhookId())))
}

// ListIncomingWebhooks implements [bothyv1.IncomingWebhookServiceServer].
func (s IncomingWebhooks) ListIncomingWebhooks(ctx context.Context, r *bothyv1.ListIncomingWebhooksRequest) (*bothyv1.ListIncomingWebhooksResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]db.IncomingWebhook, error) {
			return s.Incoming.List(ctx, ids.Of(r.GetChannelId()), after, limit)
		},
		func(row db.IncomingWebhook) ids.ID { return row.ID }, incomingWebhookOf)
	return &bothyv1.ListIncomingWebhooksResponse{Items: items, NextCursor: next}, err
}

// UpdateIncomingWebhook implements [bothyv1.IncomingWebhookServiceServer].
func (s IncomingWebhooks) UpdateIncomingWebhook(ctx context.Context, r *bothyv1.UpdateIncomingWebhookRequest) (*bothyv1.IncomingWebhook, error) {
	return answer(incomingWebhookOf)(s.Incoming.Update(ctx, actorOf(ctx), ids.Of(r.GetWebhookId()), incoming.Change{
		Name: optional(strings.TrimSpace(r.GetName())), Template: r.Template, GroupAlerts: r.GroupAlerts, ExpectEvery: givenDuration(r.GetExpectEvery()),
	}))
}

// RotateIncomingWebhook implements [bothyv1.IncomingWebhookServiceServer].
func (s IncomingWebhooks) RotateIncomingWebhook(ctx context.Context, r *bothyv1.RotateIncomingWebhookRequest) (*bothyv1.IncomingWebhookWithUrl, error) {
	return answer(issuedOf)(s.Incoming.Rotate(ctx, actorOf(ctx), ids.Of(r.GetWebhookId()), r.GetOverlap().AsDuration()))
}

// RevokeIncomingWebhook implements [bothyv1.IncomingWebhookServiceServer].
func (s IncomingWebhooks) RevokeIncomingWebhook(ctx context.Context, r *bothyv1.RevokeIncomingWebhookRequest) (*emptypb.Empty, error) {
	return done(s.Incoming.Revoke(ctx, actorOf(ctx), ids.Of(r.GetWebhookId())))
}

// ListIncomingRequests implements [bothyv1.IncomingWebhookServiceServer].
func (s IncomingWebhooks) ListIncomingRequests(ctx context.Context, r *bothyv1.ListIncomingRequestsRequest) (*bothyv1.ListIncomingRequestsResponse, error) {
	items, next, err := page(r,
		func(before ids.ID, limit int32) ([]db.IncomingRequest, error) {
			return s.Incoming.Requests(ctx, ids.Of(r.GetWebhookId()), before, limit)
		},
		func(row db.IncomingRequest) ids.ID { return row.ID }, incomingRequestOf)
	return &bothyv1.ListIncomingRequestsResponse{Items: items, NextCursor: next}, err
}

// PreviewIncomingWebhook implements [bothyv1.IncomingWebhookServiceServer].
func (s IncomingWebhooks) PreviewIncomingWebhook(ctx context.Context, r *bothyv1.PreviewIncomingWebhookRequest) (*bothyv1.PreviewIncomingWebhookResponse, error) {
	request := format.Request{Body: []byte(r.GetBody()), Header: http.Header{}}
	for name, value := range r.GetHeaders() {
		request.Header.Set(name, value)
	}
	m, err := s.Incoming.Preview(ctx, ids.Of(r.GetWebhookId()), request, r.Template)
	return &bothyv1.PreviewIncomingWebhookResponse{
		Format: string(m.Format), ContentMd: m.Content, Title: optional(m.Title), Key: optional(m.Key), Ignored: optional(m.Ignored),
	}, err
}

func incomingWebhookOf(w db.IncomingWebhook) *bothyv1.IncomingWebhook {
	return &bothyv1.IncomingWebhook{
		Id: w.ID.String(), ChannelId: w.ChannelID.String(), AppId: w.AppID.String(), Name: w.Name, ThreadId: optional(w.ThreadID.String()),
		Template: optional(w.Template), GroupAlerts: w.GroupAlerts, ExpectEvery: optionalDuration(w.ExpectEvery), Silent: w.Silent,
		CreatedBy: w.CreatedBy.String(), CreatedAt: timestamppb.New(w.CreatedAt), LastUsedAt: optionalTime(w.LastUsedAt),
		PreviousUrlExpiresAt: optionalTime(w.PreviousExpiresAt), RevokedAt: optionalTime(w.RevokedAt),
	}
}

func issuedOf(i incoming.Issued) *bothyv1.IncomingWebhookWithUrl {
	return &bothyv1.IncomingWebhookWithUrl{Webhook: incomingWebhookOf(i.Webhook), Url: i.URL.Reveal()}
}

func incomingRequestOf(r db.IncomingRequest) *bothyv1.IncomingRequest {
	return &bothyv1.IncomingRequest{ReceivedAt: timestamppb.New(r.ReceivedAt), Status: r.Status, Format: optional(r.Format), Code: r.Code, Error: r.Error}
}
