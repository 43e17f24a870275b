package incoming_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestTemplateWhoseTypesDoubleIsRefused(t *testing.T) {
	w := start(t)
	channel := w.Channel("deploys", "text")
	hook := w.Hook(channel, J{"template": "escape(body.state)"})
	doubling := "string(size([1]" + strings.Repeat(".map(x,{x:x})", 30) + "))"
	for _, call := range []struct {
		method, path string
		body         J
	}{
		{http.MethodPost, "/incoming-webhooks/" + hook.ID + "/preview", J{"template": doubling, "body": "{}"}},
		{http.MethodPatch, "/incoming-webhooks/" + hook.ID, J{"template": doubling}},
		{http.MethodPost, "/channels/" + channel.ID + "/incoming-webhooks", J{"template": doubling, "name": "Second"}},
	} {
		refusal := w.Owner().Do(call.method, call.path, call.body).Want(http.StatusBadRequest)
		wantField(refusal, "/template", "invalid")
		contains(t, refusal.Text("detail"), "line 1, column", "nested more than 12 deep")
	}
	w.post(hook, J{"state": "done"}).Want(http.StatusCreated)
	w.wantTexts(channel.Thread, "done")
}
