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

// action answers a form that is posted to /do/ and its name.
type action func(*visit) (proto.Message, error)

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
		"CreateGrant":    do(c.grantOn),
		"DeleteGrant":    do(c.DeleteGrant),
		"CreateAgent":    do(c.CreateAgent),
		"UpdateAgent":    do(c.UpdateAgent),
		"DeleteAgent":    do(c.DeleteAgent),
		"SetMaintenance": do(c.SetMaintenance),
	}
}

func do[Request, Response proto.Message](call rpc[Request, Response]) action {
	return func(v *visit) (proto.Message, error) { return submit(v, call) }
}

// submit makes a call whose request is the visit's form.
func submit[Request, Response proto.Message](v *visit, call rpc[Request, Response]) (none Response, err error) {
	var request Request
	request = request.ProtoReflect().New().Interface().(Request)
	if err := fill(request, v.r.Form); err != nil {
		return none, err
	}
	return call(v.ctx, request)
}

// reviewApp installs nothing. Its answer lets the page say what the manifest asks for.
func reviewApp(_ context.Context, r *pb.InstallAppRequest, _ ...grpc.CallOption) (*pb.Manifest, error) {
	if r.GetManifest().GetName() == "" {
		return nil, fault.At("/manifest/name", fault.Required, "The app needs a name.")
	}
	return r.GetManifest(), nil
}

// setScopes refuses to drop an app's last event while it may be sent events. The API would take the empty
// list to mean that they stay, and the page would report as saved what was not.
func (c clients) setScopes(ctx context.Context, r *pb.SetAppScopesRequest, _ ...grpc.CallOption) (*pb.App, error) {
	if len(r.GetEventSubscriptions()) == 0 && slices.Contains(r.GetGrantedScopes(), "events:subscribe") {
		app, err := c.GetApp(ctx, &pb.GetAppRequest{AppId: r.GetAppId()})
		if err != nil {
			return nil, err
		}
		if len(app.GetEventSubscriptions()) > 0 {
			return nil, fault.At("/event_subscriptions", fault.TooFewItems, "Choose at least one event, or also untick the scope to be sent events.")
		}
	}
	return c.SetAppScopes(ctx, r)
}

// editSubscription takes the form with every setting, in which no ticked channel means all of them.
func (c clients) editSubscription(ctx context.Context, r *pb.UpdateWebhookSubscriptionRequest, _ ...grpc.CallOption) (*pb.WebhookSubscriptionWithSecret, error) {
	if len(r.GetEventTypes()) == 0 {
		return nil, fault.At("/event_types", fault.TooFewItems, "Choose at least one event, or pause the subscription.")
	}
	r.ClearChannelIds = len(r.GetChannelIds()) == 0
	return c.UpdateWebhookSubscription(ctx, r)
}

// grantOn takes a target as its kind, a space and its id, so that one list can offer channels, spaces and the instance.
func (c clients) grantOn(ctx context.Context, r *pb.CreateGrantRequest, _ ...grpc.CallOption) (*pb.Grant, error) {
	kind, id, _ := strings.Cut(r.GetTargetId(), " ")
	r.TargetKind, r.TargetId = kind, optional(id)
	return c.CreateGrant(ctx, r)
}
