//go:build extended

package chaostest

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/pquerna/otp/totp"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// try sends a request that may be refused, and keeps the answer if it is.
func (c *canaries) try(method, path, body string, header ...string) {
	response, answer, err := call(http.DefaultClient, method, c.first.addrs().HTTP, path, body, header...)
	check(c.t, err)
	if response.StatusCode >= http.StatusBadRequest {
		c.outputs["problems"] += fmt.Sprintln(response.Header, answer)
	}
}

func (c *canaries) useCredentials() {
	const first, second = "EXAMPLEfirstpassword", "EXAMPLEsecondpassword"
	user := c.owner.Post("/users", J{"handle": "alex", "display_name": "Alex", "password": first}, "Idempotency-Key", "a").Want(http.StatusCreated).Text("id")
	alex := c.owner.Node.SignIn("alex", first)
	alex.Do(http.MethodPut, "/me/password", J{"password": second}).Want(http.StatusNoContent)
	alex = c.owner.Node.SignIn("alex", second)
	seed := alex.Post("/me/totp", J{}, "Idempotency-Key", "b").Text("secret")
	code := must(totp.GenerateCode(seed, time.Now()))
	alex.Post("/me/totp/confirm", J{"totp_code": code}).Want(http.StatusNoContent)
	c.try(http.MethodPost, "/sessions", fmt.Sprintf(`{"handle": "alex", "password": %q, "totp_code": %q}`, second, code))
	c.try(http.MethodPost, "/sessions", fmt.Sprintf(`{"handle": "alex", "password": %q}`, first))
	c.secrets["first password"], c.secrets["second password"], c.secrets["TOTP secret"], c.secrets["TOTP code"] = first, second, seed, code
	c.secrets["user's session"] = alex.Token
	c.secrets["API token"] = alex.Post("/principals/"+user+"/tokens", J{"name": "Laptop"}, "Idempotency-Key", "c").Want(http.StatusCreated).Text("secret")
	rotated := c.owner.Post("/incoming-webhooks/"+c.hook.id+"/rotate", J{"overlap": "3600s"}, "Idempotency-Key", "d").Want(http.StatusOK)
	c.secrets["rotated webhook token"] = hookOf(rotated.Text("url")).token
}

// deliver has one event accepted, and the next fail in four ways, which disables the subscription.
func (c *canaries) deliver(r *outgoingtest.Receiver) {
	app, created := c.subscribe("bot", r.URL+"/"+receiverPath+"?key="+receiverPath, J{"X-Api-Key": fixedHeader})
	subscription := "/webhooks/" + created.Text("subscription.id")
	c.secrets["HMAC secret"], c.secrets["receiver path"], c.secrets["fixed header"], c.secrets["receiver's reply"] = created.Text("hmac_secret"), receiverPath, fixedHeader, receiverReply
	c.secrets["app token"] = c.owner.Post("/principals/"+app+"/tokens", J{"name": "Bot"}).Want(http.StatusCreated).Text("secret")
	c.secrets["rotated HMAC secret"] = c.owner.Do(http.MethodPatch, subscription, J{"rotate_hmac_secret": true}).Want(http.StatusOK).Text("hmac_secret")
	c.say(c.first, messageText)
	r.Wait(1)

	r.Answer(func(w http.ResponseWriter, request *http.Request, got outgoingtest.Request) {
		switch len(r.Requests()) % 4 {
		case 0:
			outgoingtest.Hang(w, request, got)
		case 1:
			http.Redirect(w, request, "/"+receiverReply, http.StatusFound)
		case 2:
			http.Error(w, receiverReply, http.StatusInternalServerError)
		case 3:
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, receiverReply+"\r\n\r\n")
			_ = conn.Close()
		}
	})
	c.outputs["test delivery"] = c.owner.Post(subscription+"/test", J{}).Want(http.StatusOK).Body
	c.say(c.first, messageText)
	servertest.Eventually(c.t, "the subscription to be disabled", func() bool { return c.owner.Get(subscription).Text("state") == "disabled" })
	c.lists = append(c.lists, subscription+"/deliveries", "/webhook-deliveries/"+c.owner.Get(subscription+"/deliveries").Text("items.0.id")+"/attempts")
	for _, url := range []string{"https://other.example.com/" + receiverPath, "http://" + r.Host + "/" + receiverPath, "https://a:" + fixedHeader + "@" + r.Host, "https://%zz/" + receiverPath} {
		c.try(http.MethodPatch, subscription, fmt.Sprintf(`{"url": %q}`, url), "Authorization", "Bearer "+c.owner.Token)
	}
	c.try(http.MethodPost, "/apps/"+app+"/webhooks", fmt.Sprintf(`{"url": %q, "event_types": ["message.created"], "headers": {"X-Key": "%s\na"}}`, r.URL, fixedHeader),
		"Authorization", "Bearer "+c.owner.Token)
}

// misplaceCredentials puts every token wherever a sender might, rightly or by mistake.
func (c *canaries) misplaceCredentials() {
	hooks, owner := bothyv1.NewHookServiceClient(friend.grpc(c.t, c.first.addrs().GRPC)), "Bearer "+c.owner.Token
	for _, name := range []string{"session", "API token", "app token", "webhook token", "rotated webhook token", "second password"} {
		s := c.secrets[name]
		paths := []string{"/hooks/" + c.hook.id + "/" + s, "/hooks/" + c.hook.id + "/" + s + "/slack", "/hooks/" + c.hook.id + "?token=" + s, "/events?after=" + s, "/events?cursor=" + s}
		if strings.HasPrefix(s, "bothy_") { // Only a token can be told from a mistyped path.
			paths = append(paths, "/hooks/"+s, "/hooks/"+s+"/"+c.hook.id, "/hook/"+c.hook.id+"/"+s, "/../../"+s, "/tokens/"+s, "/channels/"+s)
		}
		for _, path := range paths {
			c.try(http.MethodPost, path, "a")
			c.try(http.MethodGet, path, "", "Authorization", owner)
		}
		for _, header := range [][]string{
			{"Authorization", "Bearer " + s}, {"Authorization", s}, {"Authorization", "Basic " + s}, {"Cookie", "a=" + s},
			{"X-Gitlab-Token", s}, {"X-Forwarded-For", s}, {"User-Agent", s}, {"Correlation-Id", s}, {"Traceparent", s},
		} {
			c.try(http.MethodPost, "/hooks/"+c.hook.id, "{", header...)
			c.try(http.MethodGet, "/audit/events", "", header...)
		}
		c.try(http.MethodPost, "/sessions", fmt.Sprintf(`{"handle": %q, "password": %[1]q}`, s))
		c.try(http.MethodPost, "/sessions", fmt.Sprintf(`{"handle": "alex", "password": %s}`, s))
		c.try(http.MethodPost, "/sessions", fmt.Sprintf(`{"handle": "alex", "password": [%q]}`, s))
		c.try(http.MethodPost, c.hook.path(), fmt.Sprintf(`{"content_md": "a", "token": %q}`, s))
		c.try(http.MethodPost, c.hook.path(), "user=alex&token="+s)
		_, err := hooks.PostIncomingWebhook(servertest.WithToken(c.t.Context(), s), hook{s, s}.request(nil))
		c.outputs["problems"] += err.Error()
	}
}

func (c *canaries) sendBadPosts() {
	for _, body := range []string{
		`{"content_md": "TEXT`, `{"content_md": TEXT}`, `{"content_md": ["TEXT"]}`, `{"content_md": "TEXT\u0000"}`, "{\"text\": \"TEXT\xff\"}",
		`{"content_md": "a", "client_msg_id": "TEXT"}`, `{"content_md": "TEXT", "alerts": []}`, `{"alerts": "TEXT"}`, `{"unknown": "TEXT"}`,
		`{"content_md": "` + strings.Repeat("TEXT", 4000) + `"}`,
	} {
		body = strings.ReplaceAll(body, "TEXT", messageText)
		c.try(http.MethodPost, c.hook.path(), body)
		c.try(http.MethodPost, "/threads/"+c.thread+"/messages", body, "Authorization", "Bearer "+c.owner.Token)
	}
}

// failInTheDatabase has PostgreSQL fail the very statements that carry a secret, and then go away.
func (c *canaries) failInTheDatabase() {
	work := func() {
		c.try(http.MethodPost, c.hook.path(), messageText)
		c.try(http.MethodPost, "/sessions", fmt.Sprintf(`{"handle": "admin", "password": %q}`, c.password))
	}
	c.db.exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$`)
	for _, table := range []string{"messages", "tokens"} {
		c.db.exec("CREATE TRIGGER refuse BEFORE INSERT ON " + table + " EXECUTE FUNCTION refuse()")
	}
	work()
	c.db.exec("DROP FUNCTION refuse CASCADE")
	c.db.whileFull(c.db.fillLog, work)
	servertest.Eventually(c.t, "the node to recover", func() bool { return c.owner.Get("/me").Status == http.StatusOK })
	c.first.link.cut()
	servertest.Eventually(c.t, "the node to reconnect", func() bool { return c.owner.Get("/me").Status == http.StatusOK })
}

func (c *canaries) failToStart() {
	for _, setting := range []string{
		"BOTHY_DATABASE_URL=postgres://bothy:" + databasePassword + "@" + c.first.link.Addr().String() + "/missing",
		"BOTHY_DATABASE_URL=postgres://bothy:" + databasePassword + "@127.0.0.1:port/bothy",
		"BOTHY_DATABASE_URL=postgres://127.0.0.1/bothy?sslmode=wrong&password=" + databasePassword,
		"BOTHY_DATABASE_URI=postgres://bothy:" + databasePassword + "@127.0.0.1/bothy",
		"BOTHY_RATELIMIT_REDIS_URL=redis://:" + redisPassword + "@127.0.0.1:port",
		"BOTHY_AUTH_TOKEN_PEPPER_REF=" + c.secrets["pepper"],
		"BOTHY_AUTH_TOKEN_PEPPER_REF=file:" + filepath.Join(c.dir, "webhook-master-key"),
	} {
		n := c.prepare("api", setting)
		n.launch()
		servertest.Eventually(c.t, "a start to fail", func() bool { return !n.running() })
		c.outputs["failed starts"] += n.log()
	}
}
