package main

import (
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/words"
)

const jsonType = "application/json"

// finishOperation adds what the policy and the rules of an RPC say to its draft.
func (d *document) finishOperation(op *openapi3.Operation, rpc protoreflect.MethodDescriptor) {
	policy, _ := proto.GetExtension(rpc.Options(), bothyv1.E_Policy).(*bothyv1.Policy)
	op.OperationID = string(rpc.Name())
	summary, rest, _ := strings.Cut(strings.ReplaceAll(op.Summary, "\n", " ")+" ", ". ")
	op.Summary, op.Description = strings.TrimSpace(summary)+".", strings.TrimSpace(rest+op.Description)
	if policy.GetStepUp() {
		op.Description = strings.TrimSpace(op.Description + " Needs a step-up within `auth.step_up_max_age`.")
	}

	finishParameters(op, rpc.Input())
	if policy.GetStatus() == http.StatusCreated && policy.GetCredential() != bothyv1.Credential_CREDENTIAL_NONE {
		addParameter(op, call.IdempotencyKey)
	}
	if rpc.IsStreamingServer() {
		addParameter(op, "Last-Event-ID")
	}

	switch {
	case policy.GetCredential() == bothyv1.Credential_CREDENTIAL_WEBHOOK:
		op.RequestBody = &openapi3.RequestBodyRef{Ref: "#/components/requestBodies/Post"}
	case op.RequestBody != nil:
		d.finishBody(op, rpc.Input())
	}
	op.Security = securityOf(op, policy)
	finishResponses(op, rpc, policy)
}

func finishParameters(op *openapi3.Operation, request protoreflect.MessageDescriptor) {
	for _, ref := range op.Parameters {
		p := ref.Value
		field := request.Fields().ByName(protoreflect.Name(p.Name))
		if field == nil {
			field = request.Fields().ByJSONName(p.Name)
		}
		p.Name, p.Required = string(field.Name()), p.Required || mustBeSent(field)
		finishField(p.Schema.Value, field)
	}
}

func addParameter(op *openapi3.Operation, name string) {
	op.Parameters = append(op.Parameters, &openapi3.ParameterRef{Ref: "#/components/parameters/" + name})
}

func (d *document) finishBody(op *openapi3.Operation, request protoreflect.MessageDescriptor) {
	body := op.RequestBody.Value
	schema := body.Content[jsonType].Schema.Value
	finishMessage(schema, request, true)
	body.Required = len(schema.Required) > 0
	d.markSent(request)
}

// markSent notes that a caller can send a message, and so every message within it.
func (d *document) markSent(message protoreflect.MessageDescriptor) {
	if message == nil || d.inRequests[message.FullName()] {
		return
	}
	d.inRequests[message.FullName()] = true
	for i := range message.Fields().Len() {
		d.markSent(message.Fields().Get(i).Message())
	}
}

func securityOf(op *openapi3.Operation, policy *bothyv1.Policy) *openapi3.SecurityRequirements {
	switch credential := policy.GetCredential(); {
	case credential == bothyv1.Credential_CREDENTIAL_TOKEN:
		return &openapi3.SecurityRequirements{{"token": append([]string{}, policy.GetScopes()...)}}
	case credential == bothyv1.Credential_CREDENTIAL_WEBHOOK && !hasPathParameter(op, "token"):
		return &openapi3.SecurityRequirements{{"webhookToken": {}}}
	}
	return &openapi3.SecurityRequirements{}
}

func hasPathParameter(op *openapi3.Operation, name string) bool {
	return op.Parameters.GetByInAndName(openapi3.ParameterInPath, name) != nil
}

// addWebhooks describes the delivery of each event type that an app can subscribe to, and of a test.
func (d *document) addWebhooks() {
	template := d.Webhooks["event"].Post
	clear(d.Webhooks)
	for _, eventType := range words.As[string](append([]eventtype.Type{eventtype.WebhookTest}, eventtype.Subscribable...)) {
		op := *template
		op.Summary = "Delivers a " + eventType + " event."
		op.RequestBody = &openapi3.RequestBodyRef{
			Value: openapi3.NewRequestBody().WithRequired(true).WithJSONSchemaRef(narrowed(eventSchema, "type", eventType)),
		}
		d.Webhooks[eventType] = &openapi3.PathItem{Post: &op}
	}
}
