package console

import (
	"context"
	"encoding/json"
	"html/template"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/exchange"
	"example.com/bothy/server/fault"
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
		"SetAppScopes": do(c.SetAppScopes),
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

// outcome tells the script how a form has fared. The page stays, and with it whatever was typed.
type outcome struct {
	Answer json.RawMessage `json:"answer,omitempty"`
	// HTML is the answer in the template that is named after the action, if there is one.
	HTML template.HTML `json:"html,omitempty"`

	Code   fault.Code    `json:"code,omitempty"`
	Reason fault.Reason  `json:"reason,omitempty"`
	Detail string        `json:"detail,omitempty"`
	Errors []fault.Field `json:"errors,omitempty"`
}

// result is the dot of a template that is named after an action.
type result struct {
	V      *visit
	Answer proto.Message
}

func (v *visit) act() error {
	name := v.r.PathValue("action")
	if v.actions[name] == nil {
		return v.notFound()
	}
	status := http.StatusOK
	out, err := v.run(name)
	if err != nil {
		f := v.faultOf(err)
		status, out = f.Code.Status(), outcome{Code: f.Code, Reason: f.Reason, Detail: f.Detail, Errors: f.Fields}
		if f.Code == fault.Internal {
			out.Detail += " " + v.CorrelationID()
		}
	}
	v.w.Header().Set("Content-Type", "application/json")
	v.w.WriteHeader(status)
	_ = json.NewEncoder(v.w).Encode(out)
	return nil
}

func (v *visit) run(name string) (out outcome, err error) {
	limit, tooLarge := v.FormLimit.Bytes, fault.TooLarge("The form", v.FormLimit.Key, v.FormLimit.Bytes)
	if name == signInAction {
		limit, tooLarge = maxSignInBytes, fault.New(fault.PayloadTooLarge, "The handle or the password is too long.")
	} else if err := v.identify(); err != nil { // First, so that a stranger's body is never read.
		return out, err
	}
	if err := v.readForm(limit, tooLarge); err != nil {
		return out, err
	}
	answer, err := v.actions[name](v)
	if err != nil {
		return out, err
	}
	if out.Answer, err = exchange.JSON.Marshal(answer); err == nil && templates().Lookup(name) != nil {
		out.HTML, err = render(name, result{v, answer})
	}
	return out, err
}
