package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"google.golang.org/protobuf/reflect/protoreflect"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

const eventSchema = "bothy.v1.Event"

// finishResponses replaces the draft's 200 with the answers that the RPC really gives.
func finishResponses(op *openapi3.Operation, rpc protoreflect.MethodDescriptor, policy *bothyv1.Policy) {
	draft, status := op.Responses.Status(http.StatusOK).Value, int(policy.GetStatus())
	op.Responses = openapi3.NewResponsesWithCapacity(0)
	succeed := func(status int, description string, content openapi3.Content) {
		response := openapi3.NewResponse().WithDescription(description).WithContent(content)
		response.Headers = headers()
		if policy.GetStatus() == http.StatusCreated {
			response.Headers = headers(call.IdempotentReplay)
		}
		op.AddResponse(status, response)
	}

	switch {
	case policy.GetCredential() == bothyv1.Credential_CREDENTIAL_WEBHOOK:
		succeed(status, "The message is stored.", draft.Content)
		succeed(http.StatusOK, "A replay, an update in place, or a Discord post with `wait`. A Slack post gets the text `ok`.", openapi3.Content{
			jsonType:     draft.Content[jsonType],
			"text/plain": openapi3.NewMediaType().WithSchema(&openapi3.Schema{Type: &openapi3.Types{openapi3.TypeString}, Const: "ok"}),
		})
		succeed(http.StatusNoContent, "A Discord post is stored, or the event is one that is not shown.", nil)
	case rpc.IsStreamingServer():
		events := openapi3.NewStringSchema()
		events.Description = "The `data` of an event is a `" + eventSchema + "`. A stream that fails ends with an `error` event, whose `data` is a `Problem`."
		succeed(status, "Server-sent events.", openapi3.NewContentWithSchema(events, []string{"text/event-stream"}))
	case rpc.Output().FullName() == "google.protobuf.Empty":
		succeed(status, http.StatusText(status)+".", nil)
	default:
		succeed(status, *draft.Description, draft.Content)
		if takesClientMsgID(rpc.Input()) {
			succeed(http.StatusOK, "The `client_msg_id` was used before, and this is what it created.", draft.Content)
		}
	}
	for _, status := range failuresOf(op, rpc, policy) {
		op.Responses.Set(strconv.Itoa(status), &openapi3.ResponseRef{Ref: "#/components/responses/" + problemName(status)})
	}
}

func takesClientMsgID(request protoreflect.MessageDescriptor) bool {
	first := request.Fields().ByName("first_message")
	return request.Fields().ByName("client_msg_id") != nil || first != nil && takesClientMsgID(first.Message())
}

// failuresOf lists the statuses with which the chain or the handler can refuse an RPC.
func failuresOf(op *openapi3.Operation, rpc protoreflect.MethodDescriptor, policy *bothyv1.Policy) []int {
	statuses := []int{http.StatusBadRequest, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable}
	add := func(when bool, more ...int) {
		if when {
			statuses = append(statuses, more...)
		}
	}
	hook, open := policy.GetCredential() == bothyv1.Credential_CREDENTIAL_WEBHOOK, policy.GetCredential() == bothyv1.Credential_CREDENTIAL_NONE
	writes := policy.GetRate() != bothyv1.RateClass_RATE_CLASS_READ
	add(!hook && (!open || writes), http.StatusUnauthorized)
	add(!hook && !open, http.StatusForbidden)
	add(!open, http.StatusNotFound)
	add(!hook && !open && writes, http.StatusConflict)
	add(rpc.Input().Fields().ByName("after") != nil || rpc.Input().Fields().ByName("since") != nil, http.StatusGone)
	add(op.RequestBody != nil, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType)
	add(!open && policy.GetStatus() == http.StatusCreated, http.StatusUnprocessableEntity)
	return statuses
}

// addProblems adds an answer per failing status, with the codes that it can carry.
func (d *document) addProblems() {
	d.Components.Schemas["Problem"].Value.Properties["code"].Value.Enum = enum(fault.Codes())
	byStatus := map[int][]fault.Code{}
	for _, code := range fault.Codes() {
		byStatus[code.Status()] = append(byStatus[code.Status()], code)
	}
	byStatus[http.StatusServiceUnavailable] = append(byStatus[http.StatusServiceUnavailable], fault.RateLimited)

	d.Components.Responses = openapi3.ResponseBodies{}
	for status, codes := range byStatus {
		var lines []string
		for _, code := range codes {
			line := fmt.Sprintf("- `%s`: %s.", code, code.Title())
			if code.Status() != status {
				line += " Only for Alertmanager, which does not retry a 429."
			}
			lines = append(lines, line)
		}
		response := openapi3.NewResponse().WithDescription(strings.Join(lines, "\n")).
			WithContent(openapi3.NewContentWithSchemaRef(narrowed("Problem", "code", codes...), []string{"application/problem+json"}))
		switch status {
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			response.Headers = headers("Retry-After")
		case http.StatusConflict: // An answer that held a secret cannot be given again.
			response.Headers = headers(call.IdempotentReplay)
		default:
			response.Headers = headers()
		}
		d.Components.Responses[problemName(status)] = &openapi3.ResponseRef{Value: response}
	}
}

func problemName(status int) string { return strings.ReplaceAll(http.StatusText(status), " ", "") }

// headers returns the headers of every answer, and some more.
func headers(more ...string) openapi3.Headers {
	all := openapi3.Headers{}
	for _, name := range append(more, call.CorrelationID, "RateLimit", "RateLimit-Policy") {
		all[name] = &openapi3.HeaderRef{Ref: "#/components/headers/" + name}
	}
	return all
}
