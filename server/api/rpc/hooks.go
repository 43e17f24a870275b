package rpc

import (
	"context"
	"strings"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/intercept"
	"example.com/bothy/server/incoming"
)

// Hooks implements [bothyv1.HookServiceServer].
type Hooks struct {
	Incoming *incoming.Service
}

// PostIncomingWebhook implements [bothyv1.HookServiceServer].
func (s Hooks) PostIncomingWebhook(ctx context.Context, r *bothyv1.PostIncomingWebhookRequest) (*bothyv1.PostResult, error) {
	return s.post(ctx, r.GetWait())
}

// PostIncomingWebhookWithBearer implements [bothyv1.HookServiceServer].
func (s Hooks) PostIncomingWebhookWithBearer(ctx context.Context, r *bothyv1.PostIncomingWebhookWithBearerRequest) (*bothyv1.PostResult, error) {
	return s.post(ctx, r.GetWait())
}

// post stores the message that the chain has made of the body, and answers the way its sender expects.
func (s Hooks) post(ctx context.Context, wait string) (*bothyv1.PostResult, error) {
	call := intercept.From(ctx)
	posted, err := s.Incoming.Post(ctx, call.Sender, call.Post)
	if err != nil {
		return nil, err
	}
	success := call.Post.Success(wait == "1" || strings.EqualFold(wait, "true"))
	call.Status, call.Text = success.Status, success.Text
	if posted.Message == nil {
		return &bothyv1.PostResult{}, nil
	}
	noteReplay(ctx, posted)
	return &bothyv1.PostResult{MessageId: posted.Message.ID.String(), ThreadId: posted.Thread.String()}, nil
}
