package rpc

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/api/intercept"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/outgoing"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/outgoing/sign"
)

// Webhooks implements [bothyv1.WebhookServiceServer].
type Webhooks struct {
	Outgoing *outgoing.Service
}

// CreateWebhookSubscription implements [bothyv1.WebhookServiceServer].
func (s Webhooks) CreateWebhookSubscription(ctx context.Context, r *bothyv1.CreateWebhookSubscriptionRequest) (*bothyv1.WebhookSubscriptionWithSecret, error) {
	set := settingsOf(r)
	set.URL, set.IncludeOwn, set.HMAC = &r.Url, &r.IncludeOwn, new(r.EnableHmac == nil || r.GetEnableHmac())
	return answer(subscriptionWithSecretOf)(s.Outgoing.Create(ctx, actorOf(ctx), ids.Of(r.GetAppId()), set))
}

// GetWebhookSubscription implements [bothyv1.WebhookServiceServer].
func (s Webhooks) GetWebhookSubscription(ctx context.Context, r *bothyv1.GetWebhookSubscriptionRequest) (*bothyv1.WebhookSubscription, error) {
	return answer(subscriptionOf)(s.Outgoing.Get(ctx, ids.Of(r.GetSubscriptionId())))
}

// ListWebhookSubscriptions implements [bothyv1.WebhookServiceServer].
func (s Webhooks) ListWebhookSubscriptions(ctx context.Context, r *bothyv1.ListWebhookSubscriptionsRequest) (*bothyv1.ListWebhookSubscriptionsResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]outgoing.Subscription, error) {
			return s.Outgoing.List(ctx, ids.Of(r.GetAppId()), after, limit)
		},
		func(row outgoing.Subscription) ids.ID { return row.ID }, subscriptionOf)
	return &bothyv1.ListWebhookSubscriptionsResponse{Items: items, NextCursor: next}, err
}

// UpdateWebhookSubscription implements [bothyv1.WebhookServiceServer].
func (s Webhooks) UpdateWebhookSubscription(ctx context.Context, r *bothyv1.UpdateWebhookSubscriptionRequest) (*bothyv1.WebhookSubscriptionWithSecret, error) {
	c := outgoing.Change{Settings: settingsOf(r), State: db.SubscriptionState(r.GetState()), CatchUp: r.GetCatchUp()}
	c.URL, c.IncludeOwn, c.HMAC, c.RotateHMAC = r.Url, r.IncludeOwn, r.EnableHmac, r.GetRotateHmacSecret()
	if r.GetClearChannelIds() {
		if c.Channels != nil {
			return nil, fault.At("/clear_channel_ids", fault.Invalid, "Send this or channel_ids, not both.")
		}
		c.Channels = []ids.ID{}
	}
	if r.GetClearHeaders() {
		if c.Headers != nil {
			return nil, fault.At("/clear_headers", fault.Invalid, "Send this or headers, not both.")
		}
		c.Headers = map[string]secret.Text{}
	}
	return answer(subscriptionWithSecretOf)(s.Outgoing.Update(ctx, actorOf(ctx), ids.Of(r.GetSubscriptionId()), c))
}

// DeleteWebhookSubscription implements [bothyv1.WebhookServiceServer].
func (s Webhooks) DeleteWebhookSubscription(ctx context.Context, r *bothyv1.DeleteWebhookSubscriptionRequest) (*emptypb.Empty, error) {
	return done(s.Outgoing.Delete(ctx, actorOf(ctx), ids.Of(r.GetSubscriptionId())))
}

// ReplayWebhook implements [bothyv1.WebhookServiceServer].
func (s Webhooks) ReplayWebhook(ctx context.Context, r *bothyv1.ReplayWebhookRequest) (*bothyv1.WebhookSubscription, error) {
	if !r.GetSince().IsValid() {
		return nil, fault.At("/since", fault.Invalid, "This must be a time between the years 1 and 9999.")
	}
	return answer(subscriptionOf)(s.Outgoing.Replay(ctx, actorOf(ctx), ids.Of(r.GetSubscriptionId()), r.GetSince().AsTime()))
}

// TestWebhook implements [bothyv1.WebhookServiceServer].
func (s Webhooks) TestWebhook(ctx context.Context, r *bothyv1.TestWebhookRequest) (*bothyv1.WebhookAttempt, error) {
	return answer(attemptOf)(s.Outgoing.Test(ctx, actorOf(ctx), ids.Of(r.GetSubscriptionId())))
}

// ListWebhookDeliveries implements [bothyv1.WebhookServiceServer].
func (s Webhooks) ListWebhookDeliveries(ctx context.Context, r *bothyv1.ListWebhookDeliveriesRequest) (*bothyv1.ListWebhookDeliveriesResponse, error) {
	items, next, err := page(r,
		func(before int64, limit int32) ([]outgoing.Delivery, error) {
			return s.Outgoing.Deliveries(ctx, ids.Of(r.GetSubscriptionId()), db.DeliveryStatus(r.GetStatus()), before, limit)
		},
		func(d outgoing.Delivery) int64 { return d.Seq }, deliveryOf)
	return &bothyv1.ListWebhookDeliveriesResponse{Items: items, NextCursor: next}, err
}

// GetWebhookDelivery implements [bothyv1.WebhookServiceServer].
func (s Webhooks) GetWebhookDelivery(ctx context.Context, r *bothyv1.GetWebhookDeliveryRequest) (*bothyv1.WebhookDelivery, error) {
	return answer(deliveryOf)(s.Outgoing.Delivery(ctx, ids.Of(r.GetDeliveryId())))
}

// ListWebhookAttempts implements [bothyv1.WebhookServiceServer].
func (s Webhooks) ListWebhookAttempts(ctx context.Context, r *bothyv1.ListWebhookAttemptsRequest) (*bothyv1.ListWebhookAttemptsResponse, error) {
	items, next, err := page(r,
		func(before, limit int32) ([]delivery.Attempt, error) {
			return s.Outgoing.Attempts(ctx, ids.Of(r.GetDeliveryId()), before, limit)
		},
		func(a delivery.Attempt) int32 { return a.Entry }, attemptOf)
	return &bothyv1.ListWebhookAttemptsResponse{Items: items, NextCursor: next}, err
}

// GetWebhookStats implements [bothyv1.WebhookServiceServer].
func (s Webhooks) GetWebhookStats(ctx context.Context, r *bothyv1.GetWebhookStatsRequest) (*bothyv1.WebhookStats, error) {
	hours, err := s.Outgoing.Stats(ctx, ids.Of(r.GetSubscriptionId()))
	return &bothyv1.WebhookStats{Hours: convertAll(hours, hourOf)}, err
}

// RedeliverWebhook implements [bothyv1.WebhookServiceServer].
func (s Webhooks) RedeliverWebhook(ctx context.Context, r *bothyv1.RedeliverWebhookRequest) (*bothyv1.WebhookDelivery, error) {
	return answer(deliveryOf)(s.Outgoing.Redeliver(ctx, actorOf(ctx), ids.Of(r.GetDeliveryId())))
}

// SkipWebhookDelivery implements [bothyv1.WebhookServiceServer].
func (s Webhooks) SkipWebhookDelivery(ctx context.Context, r *bothyv1.SkipWebhookDeliveryRequest) (*emptypb.Empty, error) {
	return done(s.Outgoing.Skip(ctx, actorOf(ctx), ids.Of(r.GetDeliveryId())))
}

// GetWebhookKeys implements [bothyv1.WebhookServiceServer].
func (s Webhooks) GetWebhookKeys(ctx context.Context, _ *bothyv1.GetWebhookKeysRequest) (*bothyv1.WebhookKeys, error) {
	keys, err := s.Outgoing.Keys(ctx)
	if err == nil {
		intercept.From(ctx).Reply.Set("Cache-Control", fmt.Sprintf("public, max-age=%d", outgoing.KeyCacheLifetime/time.Second))
	}
	return keysOf(keys), err
}

// RotateSigningKey implements [bothyv1.WebhookServiceServer].
func (s Webhooks) RotateSigningKey(ctx context.Context, r *bothyv1.RotateSigningKeyRequest) (*bothyv1.WebhookKeys, error) {
	return answer(keysOf)(s.Outgoing.RotateKey(ctx, actorOf(ctx), r.GetEmergency()))
}

// settingsRequest is what creating and changing a subscription have in common.
type settingsRequest interface {
	GetEventTypes() []string
	GetChannelIds() []string
	GetHeaders() map[string]string
	GetNotifyChannelId() string
}

func settingsOf(r settingsRequest) outgoing.Settings {
	set := outgoing.Settings{Types: words.As[eventtype.Type](r.GetEventTypes()), NotifyChannel: ids.Of(r.GetNotifyChannelId())}
	if len(r.GetChannelIds()) > 0 {
		set.Channels = convertAll(r.GetChannelIds(), ids.Of)
	}
	if len(r.GetHeaders()) > 0 {
		set.Headers = map[string]secret.Text{}
		for name, value := range r.GetHeaders() {
			set.Headers[name] = secret.Text(value)
		}
	}
	return set
}

func subscriptionOf(s outgoing.Subscription) *bothyv1.WebhookSubscription {
	return &bothyv1.WebhookSubscription{
		Id: s.ID.String(), AppId: s.AppID.String(), Url: s.URL, EventTypes: s.EventTypes, State: string(s.State), StateCause: optional(s.StateCause),
		HmacEnabled: s.HMACEnabled, SigningKeyKid: s.SigningKeyKid, ConsecutiveFailures: s.Failures, PendingCount: s.Pending,
		ChannelIds: convertAll(s.ChannelIds, ids.ID.String), IncludeOwn: s.IncludeOwn, HeaderNames: s.HeaderNames,
		NotifyChannelId: optional(s.NotifyChannelID.String()), CreatedBy: s.CreatedBy.String(), CreatedAt: timestamppb.New(s.CreatedAt),
		Replaying: s.Replaying,
	}
}

func subscriptionWithSecretOf(i outgoing.Issued) *bothyv1.WebhookSubscriptionWithSecret {
	return &bothyv1.WebhookSubscriptionWithSecret{Subscription: subscriptionOf(i.Subscription), HmacSecret: optional(i.Secret.Reveal())}
}

func deliveryOf(d outgoing.Delivery) *bothyv1.WebhookDelivery {
	return &bothyv1.WebhookDelivery{
		Id: d.ID.String(), SubscriptionId: d.Subscription.String(), EventId: d.Event.String(), EventSeq: d.Seq, EventType: optional(d.Type),
		Status: string(d.Status), Attempt: d.Attempts, ResponseCode: responseCode(d.ResponseCode), LastError: optional(d.Failure),
		NextAttemptAt: optionalTime(d.NextAttemptAt), CreatedAt: timestamppb.New(d.CreatedAt), FinishedAt: optionalTime(d.FinishedAt),
	}
}

func attemptOf(a delivery.Attempt) *bothyv1.WebhookAttempt {
	return &bothyv1.WebhookAttempt{
		StartedAt: timestamppb.New(a.StartedAt), DurationMs: int32(a.Duration.Milliseconds()),
		ResponseCode: responseCode(a.Status), Error: optional(a.Failure), Hint: optional(a.Hint),
	}
}

// responseCode leaves the status out if no answer came.
func responseCode(status int32) *int32 {
	if status == 0 {
		return nil
	}
	return &status
}

func hourOf(h db.WebhookHour) *bothyv1.WebhookHour {
	return &bothyv1.WebhookHour{
		Start: timestamppb.New(h.Hour), Succeeded: h.Succeeded, Failed: h.Failed, MeanDurationMs: int32(h.DurationMs / max(1, h.Succeeded+h.Failed)),
	}
}

func keysOf(keys []sign.Key) *bothyv1.WebhookKeys {
	return &bothyv1.WebhookKeys{Keys: convertAll(keys, func(k sign.Key) *bothyv1.WebhookKey {
		return &bothyv1.WebhookKey{
			Kid: k.Kid, PublicKey: sign.PublicKey(k.Public), RawPublicKey: sign.RawPublicKey(k.Public), State: string(k.State), NotAfter: optionalTime(k.NotAfter),
		}
	})}
}
