package incoming_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

func rawPost(h servertest.Hook, body string) *bothyv1.PostIncomingWebhookRequest {
	return &bothyv1.PostIncomingWebhookRequest{WebhookId: h.ID, Token: h.Token(), Post: &bothyv1.PostIncomingWebhookRequest_Body{Body: []byte(body)}}
}

func typedPost(h servertest.Hook, post *bothyv1.NativePost) *bothyv1.PostIncomingWebhookRequest {
	return &bothyv1.PostIncomingWebhookRequest{WebhookId: h.ID, Token: h.Token(), Post: &bothyv1.PostIncomingWebhookRequest_Native{Native: post}}
}

func TestInternalListenersTakePostsInEveryRole(t *testing.T) {
	w := start(t)
	hook, thread := w.Hook(w.Alerts(), nil), w.Alerts().Thread
	for _, role := range []config.Role{config.RoleAll, config.RoleAPI, config.RoleWorker} {
		node := w.join(func(c *config.Config) { c.Server.Role = role })
		api := "http://" + node.Addrs.InternalHTTP + "/api/v1"
		w.Anonymous().Post(urlOn(node.Addrs.InternalHTTP, hook), "Path").Want(http.StatusCreated)
		w.Anonymous().Post(api+"/hooks/"+hook.ID, "Bearer", "Authorization", "Bearer "+hook.Token()).Want(http.StatusCreated)
		w.Owner().Post(api+"/threads/"+thread+"/messages", J{"content_md": "Hello"}).Want(http.StatusNotFound)

		conn := node.Dial(node.Addrs.InternalGRPC)
		if _, err := bothyv1.NewHookServiceClient(conn).PostIncomingWebhook(t.Context(), rawPost(hook, "gRPC")); err != nil {
			t.Errorf("%s: %v", role, err)
		}
		_, err := bothyv1.NewMessageServiceClient(conn).
			CreateMessage(servertest.WithToken(t.Context(), w.Owner().Token), &bothyv1.CreateMessageRequest{ThreadId: thread, ContentMd: "Hello"})
		equal(t, "another RPC", status.Code(err), codes.Unimplemented)
	}
	w.wantTexts(thread, strings.Fields(strings.Repeat("Path Bearer gRPC ", 3))...)
}

func TestGRPCPostsAsRESTDoes(t *testing.T) {
	w := start(t)
	for name, addr := range map[string]string{"public": w.Addrs.GRPC, "internal": w.Addrs.InternalGRPC} {
		channel, client := w.Channel(name, "text"), bothyv1.NewHookServiceClient(w.Dial(addr))
		hook, id := w.Hook(channel, nil), newID()
		ctx, bearer := t.Context(), servertest.WithToken(t.Context(), hook.Token())

		// One client_msg_id, sent in every way there is, makes one message.
		body := `{"content_md": "Backup **done**", "title": "Nightly", "client_msg_id": "` + id + `"}`
		native := &bothyv1.NativePost{ContentMd: "Backup **done**", Title: new("Nightly"), ClientMsgId: &id}
		var header metadata.MD
		var results []*bothyv1.PostResult
		keep := func(result *bothyv1.PostResult, err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
			results = append(results, result)
		}
		keep(client.PostIncomingWebhook(ctx, typedPost(hook, native)))
		keep(client.PostIncomingWebhook(ctx, rawPost(hook, body), grpc.Header(&header)))
		keep(client.PostIncomingWebhookWithBearer(bearer, &bothyv1.PostIncomingWebhookWithBearerRequest{
			WebhookId: hook.ID, Post: &bothyv1.PostIncomingWebhookWithBearerRequest_Native{Native: native},
		}))
		keep(client.PostIncomingWebhookWithBearer(bearer, &bothyv1.PostIncomingWebhookWithBearerRequest{
			WebhookId: hook.ID, Post: &bothyv1.PostIncomingWebhookWithBearerRequest_Body{Body: []byte(body)},
		}))
		overREST := w.post(hook, body).Want(http.StatusOK)
		for _, result := range results {
			overREST.Has("message_id", result.GetMessageId(), "thread_id", result.GetThreadId())
		}
		equal(t, "the replay", header.Get("idempotent-replay"), []string{"true"})

		// Metadata stands for headers.
		push := metadata.AppendToOutgoingContext(ctx, "x-github-event", "push", "x-github-delivery", id)
		keyed := metadata.AppendToOutgoingContext(ctx, "idempotency-key", "run-1")
		for range 2 {
			keep(client.PostIncomingWebhook(push, rawPost(hook, read(t, samples+"written/github-push.json"))))
			keep(client.PostIncomingWebhook(keyed, typedPost(hook, &bothyv1.NativePost{ContentMd: "Once"})))
		}
		keep(client.PostIncomingWebhook(metadata.AppendToOutgoingContext(ctx, "x-github-event", "future_thing"), rawPost(hook, "{}")))
		equal(t, "an event that is not shown", results[len(results)-1].GetMessageId(), "")

		refused := func(ctx context.Context, request *bothyv1.PostIncomingWebhookRequest, code codes.Code, want fault.Code) []fault.Field {
			t.Helper()
			_, err := client.PostIncomingWebhook(ctx, request)
			equal(t, "the refusal", []any{status.Code(err), rpcerr.Decode(err).Code}, []any{code, want})
			return rpcerr.Decode(err).Fields
		}
		refused(bearer, rawPost(withToken(hook, wrongToken), "Hello"), codes.NotFound, fault.NotFound)
		refused(keyed, typedPost(hook, &bothyv1.NativePost{ContentMd: "Other"}), codes.AlreadyExists, fault.IdempotencyKeyReuse)
		refused(ctx, rawPost(hook, strings.Repeat("a", int(w.Config.WebhookIn.MaxBodyBytes)+1)), codes.ResourceExhausted, fault.PayloadTooLarge)
		fields := refused(ctx, typedPost(hook, &bothyv1.NativePost{ContentMd: " "}), codes.InvalidArgument, fault.ValidationFailed)
		equal(t, "the field", []any{fields[0].Pointer, fields[0].Code}, []any{"/content_md", fault.Empty})

		w.wantTexts(channel.Thread, "Backup **done**", read(t, golden+"github-push.md"), "Once")
	}
}
