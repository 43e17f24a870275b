package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"example.com/bothy/server/servertest"
)

func TestListenSignsAndKeepsOrder(t *testing.T) {
	n := servertest.Start(t)
	sh, thread, noise := atServer(t, n), n.Alerts().Thread, n.Channel("noise", "text").Thread
	verifier, err := standardwebhooks.NewWebhook(sh.ok("listen", "--print-secret"))
	if err != nil {
		t.Fatal(err)
	}
	var got output
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := verifier.Verify(body, r.Header); err != nil || gjson.GetBytes(body, "id").String() != r.Header.Get("Webhook-Id") {
			t.Errorf("%v: %s", err, body)
		}
		text, first := gjson.GetBytes(body, "payload.message.content_md").String(), got.String() == ""
		_, _ = io.WriteString(&got, text+" ")
		if first {
			panic(http.ErrAbortHandler)
		}
		if text == "refused" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer receiver.Close()

	listen := sh.start("listen", "--forward", receiver.URL, "--channel", "alerts", "--attempts", "2").await("Forwarding")
	say(n, thread, "dropped")
	say(n, noise, "elsewhere")
	say(n, thread, "refused")
	say(n, thread, "last")
	listen.await("500\tfailed\n")
	servertest.Eventually(t, "the last event", func() bool { return got.String() == "dropped dropped refused refused last " })
	listen.signal(os.Interrupt).exits(0)
	sh.fails(2, "message.created", "listen", "--forward", receiver.URL, "--event", "message")
	sh.fails(6, "does not have the events", "listen", "--forward", receiver.URL, "--after", "999999")
}
