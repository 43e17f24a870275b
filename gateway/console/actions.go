package console

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
)

// action handles a form that is posted to /do/{name}.
type action func(*request) (proto.Message, error)

const signInAction = "CreateSession"

func (c clients) actions() map[string]action {
	return map[string]action{
		signInAction:    signIn,
		"DeleteSession": signOut,
		"StepUp":        do(c.StepUp),

		"CreateMessage":   do(c.CreateMessage),
		"UpdateMessage":   do(c.UpdateMessage),
		"DeleteMessage":   do(c.DeleteMessage),
		"CreateThread":    do(c.CreateThread),
		"UpdateThread":    do(c.UpdateThread),
		"MoveThread":      do(c.MoveThread),
		"MarkChannelRead": do(c.MarkChannelRead),

		"CreateSpace":        do(c.CreateSpace),
		"UpdateSpace":        do(c.UpdateSpace),
		"DeleteSpace":        do(c.DeleteSpace),
		"SetSpaceOperator":   do(c.SetSpaceOperator),
		"CreateChannel":      do(c.CreateChannel),
		"UpdateChannel":      do(c.UpdateChannel),
		"SetChannelBehavior": do(c.SetChannelBehavior),
		"ArchiveChannel":     do(c.ArchiveChannel),

		"CreateIncomingWebhook":  do(c.CreateIncomingWebhook),
		"UpdateIncomingWebhook":  do(c.UpdateIncomingWebhook),
		"RotateIncomingWebhook":  do(c.RotateIncomingWebhook),
		"RevokeIncomingWebhook":  do(c.RevokeIncomingWebhook),
		"PreviewIncomingWebhook": do(c.PreviewIncomingWebhook),

		"ReviewApp":    do(reviewApp),
		"InstallApp":   do(c.InstallApp),
		"SetAppScopes": do(c.setScopes),
		"SuspendApp":   do(c.SuspendApp),
		"ResumeApp":    do(c.ResumeApp),
		"UninstallApp": do(c.UninstallApp),

		"CreateWebhookSubscription": do(c.CreateWebhookSubscription),
		"UpdateWebhookSubscription": do(c.UpdateWebhookSubscription),
		"EditWebhookSubscription":   do(c.editSubscription),
		"DeleteWebhookSubscription": do(c.DeleteWebhookSubscription),
		"TestWebhook":               do(c.TestWebhook),
		"ReplayWebhook":             do(c.ReplayWebhook),
		"RedeliverWebhook":          do(c.RedeliverWebhook),
		"SkipWebhookDelivery":       do(c.SkipWebhookDelivery),
		"RotateSigningKey":          do(c.RotateSigningKey),

		"CreateUser":     do(c.CreateUser),
		"UpdateUser":     do(c.UpdateUser),
		"DisableUser":    do(c.DisableUser),
		"EnableUser":     do(c.EnableUser),
		"ResetPassword":  do(c.ResetPassword),
		"ChangePassword": do(c.ChangePassword),
		"EnrollTotp":     do(c.EnrollTotp),
		"ConfirmTotp":    do(c.ConfirmTotp),
		"RemoveTotp":     do(c.RemoveTotp),
		"CreateToken":    do(c.CreateToken),
		"RevokeToken":    do(c.RevokeToken),
		"CreateGrant":    do(c.createGrant),
		"DeleteGrant":    do(c.DeleteGrant),
		"CreateAgent":    do(c.CreateAgent),
		"UpdateAgent":    do(c.UpdateAgent),
		"DeleteAgent":    do(c.DeleteAgent),
		"SetMaintenance": do(c.SetMaintenance),
	}
}

func do[In, Out proto.Message](call rpc[In, Out]) action {
	return func(r *request) (proto.Message, error) { return submit(r, call) }
}

// submit calls an RPC with a request message filled from the form.
func submit[In, Out proto.Message](r *request, call rpc[In, Out]) (none Out, err error) {
	var in In
	in = in.ProtoReflect().New().Interface().(In)
	if err := fill(in, r.req.Form); err != nil {
		return none, err
	}
	return call(r.ctx, in)
}

// reviewApp only echoes the parsed manifest, so that the page can show what it asks for before installing.
func reviewApp(_ context.Context, in *pb.InstallAppRequest, _ ...grpc.CallOption) (*pb.Manifest, error) {
	if in.GetManifest().GetName() == "" {
		return nil, fault.At("/manifest/name", fault.Required, "The app needs a name.")
	}
	return in.GetManifest(), nil
}

// setScopes rejects unticking every event while the app keeps events:subscribe. The API treats an empty list
// as "unchanged", so the page would report a change that was not made.
func (c clients) setScopes(ctx context.Context, in *pb.SetAppScopesRequest, _ ...grpc.CallOption) (*pb.App, error) {
	if len(in.GetEventSubscriptions()) == 0 && slices.Contains(in.GetGrantedScopes(), "events:subscribe") {
		app, err := c.GetApp(ctx, &pb.GetAppRequest{AppId: in.GetAppId()})
		if err != nil {
			return nil, err
		}
		if len(app.GetEventSubscriptions()) > 0 {
			return nil, fault.At("/event_subscriptions", fault.TooFewItems, "Choose at least one event, or also untick the scope to be sent events.")
		}
	}
	return c.SetAppScopes(ctx, in)
}

// editSubscription handles the full settings form, in which no ticked channel means all channels.
func (c clients) editSubscription(ctx context.Context, in *pb.UpdateWebhookSubscriptionRequest, _ ...grpc.CallOption) (*pb.WebhookSubscriptionWithSecret, error) {
	if len(in.GetEventTypes()) == 0 {
		return nil, fault.At("/event_types", fault.TooFewItems, "Choose at least one event, or pause the subscription.")
	}
	in.ClearChannelIds = len(in.GetChannelIds()) == 0
	return c.UpdateWebhookSubscription(ctx, in)
}

// createGrant reads target_id as "KIND ID", so that one <select> can offer channels, spaces and the instance.
func (c clients) createGrant(ctx context.Context, in *pb.CreateGrantRequest, _ ...grpc.CallOption) (*pb.Grant, error) {
	kind, id, _ := strings.Cut(in.GetTargetId(), " ")
	in.TargetKind, in.TargetId = kind, optional(id)
	return c.CreateGrant(ctx, in)
}
