package server_test

import (
	"maps"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

const wrongPassword = "EXAMPLE-wrong"

func signIn(n *node, handle, password string) answer {
	n.T.Helper()
	return n.Anonymous().Post("/sessions", J{"handle": handle, "password": password})
}

func TestSessions(t *testing.T) {
	n := start(t)
	sam := n.User("sam")
	sam.Get("/me").Want(200).Has("handle", "sam", "kind", "user", "owner", "false", "totp_enabled", "false")
	if !strings.HasPrefix(sam.Token, "bothy_ses_") {
		t.Errorf("a session token is %q", sam.Token)
	}

	wrong, unknown := signIn(n, "sam", wrongPassword).Want(401), signIn(n, "nobody", wrongPassword).Want(401)
	unknown.Has("detail", wrong.Text("detail"), "code", "unauthenticated")
	wantHeader(t, wrong, "WWW-Authenticate", "Bearer")
	signIn(n, "bothy", wrongPassword).Want(401)

	second := n.SignIn(" Sam ", servertest.Password)
	del(second, "/sessions/current").Want(204)
	second.Get("/me").Want(401)

	n.Anonymous().Get("/me", "Authorization", "bearer "+sam.Token).Want(200)
	n.Anonymous().Get("/me", "Authorization", "Basic "+sam.Token).Want(401)
	n.Anonymous().Get("/me", "Authorization", "Bearer "+n.Hook(n.Alerts(), nil).Token()).Want(401)

	n.Clock.Advance(n.Config.Auth.SessionTTL)
	sam.Get("/me").Want(401)
}

func TestUsers(t *testing.T) {
	n := start(t)
	owner, sam := n.Owner(), n.User("sam")
	for _, handle := range []string{"sam", "bothy"} {
		owner.Post("/users", J{"handle": handle, "display_name": "Sam", "password": servertest.Password}).Want(409).Has("reason", "handle_taken")
	}
	refused := owner.Post("/users", J{"handle": "Robin R", "display_name": "Robin\u202e", "password": "short"}).Want(400)
	wantList(t, "pointers", texts(refused, "errors.#.pointer"), "/handle", "/display_name", "/password")
	patch(owner, "/users/"+sam.ID, J{"display_name": " Sam S "}).Want(200).Has("display_name", "Sam S", "owner", "false")
	wantList(t, "users", texts(owner.Get("/users").Want(200), "items.#.handle"), "admin", "sam")

	script := tokenFor(sam, sam.ID)
	owner.Post("/users/"+sam.ID+"/disable", nil).Want(204)
	script.Get("/me").Want(401)
	signIn(n, "sam", servertest.Password).Want(401)
	owner.Get("/principals?handle=sam").Want(200).Has("items.#", "0")
	owner.Post("/principals/"+sam.ID+"/tokens", J{"name": "Script"}).Want(409).Has("reason", "principal_disabled")

	owner.Post("/users/"+sam.ID+"/enable", nil).Want(204)
	sam.Get("/me").Want(401)
	script.Get("/me").Want(401)
	signIn(n, "sam", servertest.Password).Want(201)
}

func TestTheLastOwnerStays(t *testing.T) {
	n := start(t)
	owners := []*client{n.Owner(), n.User("sam")}
	patch(owners[0], "/users/"+owners[0].ID, J{"owner": false}).Want(409).Has("reason", "last_owner")
	owners[0].Post("/users/"+owners[0].ID+"/disable", nil).Want(409).Has("reason", "last_owner")

	patch(owners[0], "/users/"+owners[1].ID, J{"owner": true}).Want(200)
	got := tally(atOnce(2, func(i int) answer { return patch(owners[i], "/users/"+owners[i].ID, J{"owner": false}) }))
	if want := map[string]int{"200": 1, "409 last_owner": 1}; !maps.Equal(got, want) {
		t.Errorf("two owners who step down at once got %v, want %v", got, want)
	}
}

func TestANewPasswordEndsWhatTheOldOneOpened(t *testing.T) {
	n := start(t)
	sam := n.User("sam")
	elsewhere, script := n.SignIn("sam", servertest.Password), tokenFor(sam, sam.ID)

	put(sam, "/me/password", J{"password": "EXAMPLE-second"}).Want(204)
	sam.Get("/me").Want(200)
	script.Get("/me").Want(200)
	elsewhere.Get("/me").Want(401)
	signIn(n, "sam", servertest.Password).Want(401)

	put(n.Owner(), "/users/"+sam.ID+"/password", J{"password": "EXAMPLE-third"}).Want(204)
	sam.Get("/me").Want(401)
	script.Get("/me").Want(401)
	signIn(n, "sam", "EXAMPLE-third").Want(201)
	wantNowhere(n, "EXAMPLE-third")
}

// fewAttempts allows three wrong credentials, and one more a minute.
func fewAttempts(c *config.Config) { c.RateLimit.RL.PublicAuth = config.Rate{PerMinute: 1, Burst: 3} }

func TestWrongPasswordsAreThrottled(t *testing.T) {
	n := start(t, fewAttempts)
	sam := n.User("sam")
	got := tally(atOnce(8, func(int) answer { return signIn(n, "sam", wrongPassword) }))
	if want := map[string]int{"401 unauthenticated": 3, "429": 5}; !maps.Equal(got, want) {
		t.Errorf("guesses in parallel got %v, want %v", got, want)
	}
	if refused := signIn(n, "SAM", servertest.Password).Want(429); refused.Header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	sam.Post("/sessions/current/step-up", J{"password": wrongPassword}).Want(429)
	sam.Get("/me").Want(200)
	for range 4 { // Another handle has its own allowance, which the right password does not use up.
		stepUpOwner(n)
	}
	n.Clock.Advance(time.Minute)
	signIn(n, "sam", servertest.Password).Want(201)
}

func TestWrongTokensAreThrottledPerClient(t *testing.T) {
	direct := start(t, fewAttempts)
	proxied := direct.Join(func(c *config.Config) { c.Server.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")} })
	guess := func(n *node, forwardedFor string) answer {
		return (&client{Node: n, Token: strangersToken}).Get("/me", "X-Forwarded-For", forwardedFor)
	}
	for _, claim := range []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"} {
		guess(direct, claim).Want(401)
		guess(proxied, claim+", 2001:db8::1").Want(401)
	}
	guess(direct, "192.0.2.4").Want(429)
	direct.Owner().Get("/me").Want(200)

	guess(proxied, "2001:db8::2").Want(429) // The same /64.
	guess(proxied, "2001:db8:0:1::1").Want(401)
	on(proxied, direct.Owner()).Get("/me", "X-Forwarded-For", "2001:db8::1").Want(200)
}

func TestTOTP(t *testing.T) {
	n := start(t)
	sam := n.User("sam")
	sam.Post("/me/totp/confirm", J{"totp_code": "123456"}).Want(409).Has("reason", "totp_not_pending")
	key := sam.Post("/me/totp", nil).Want(201).Text("secret")
	code := func(ahead time.Duration) string {
		code, err := totp.GenerateCode(key, n.Clock.Now().Add(ahead))
		if err != nil {
			t.Fatal(err)
		}
		return code
	}
	with := func(code string) answer {
		return n.Anonymous().Post("/sessions", J{"handle": "sam", "password": servertest.Password, "totp_code": code})
	}

	with("").Want(201) // An enrolment counts only once it is confirmed.
	sam.Post("/me/totp/confirm", J{"totp_code": code(time.Hour)}).Want(400).Has("errors.0.pointer", "/totp_code")
	first := code(0)
	sam.Post("/me/totp/confirm", J{"totp_code": first[:3] + " " + first[3:]}).Want(204)
	wantNowhere(n, key)

	with("").Want(401).Has("reason", "totp_required")
	signIn(n, "sam", wrongPassword).Want(401).Has("reason", "")
	with(first).Want(401)
	with(code(time.Hour)).Want(401)
	sam.Post("/sessions/current/step-up", J{"password": servertest.Password}).Want(401).Has("reason", "totp_required")

	n.Clock.Advance(time.Minute)
	second := code(0)
	got := tally(atOnce(4, func(int) answer { return with(second) }))
	if want := map[string]int{"201": 1, "401 unauthenticated": 3}; !maps.Equal(got, want) {
		t.Errorf("one code sent four times got %v, want %v", got, want)
	}
	sam.Post("/sessions/current/step-up", J{"password": servertest.Password, "totp_code": second}).Want(401)
	sam.Post("/sessions/current/step-up", J{"password": servertest.Password, "totp_code": code(30 * time.Second)}).Want(204)

	del(n.Owner(), "/users/"+sam.ID+"/totp").Want(204)
	with("").Want(201).Has("user.totp_enabled", "false")
}

func TestStepUp(t *testing.T) {
	n := start(t)
	sam := n.User("sam")
	script, other := tokenFor(sam, sam.ID), n.SignIn("sam", servertest.Password)
	guarded := func(c *client) answer { return c.Post("/principals/"+sam.ID+"/tokens", J{"name": "Script"}) }

	guarded(script).Want(401).Has("code", "step_up_required")
	script.Post("/sessions/current/step-up", J{"password": servertest.Password}).Want(403).Has("reason", "subject_kind_not_allowed")

	n.Clock.Advance(n.Config.Auth.StepUpMaxAge)
	sam.Get("/me").Want(200).Has("step_up_until", "")
	sam.Post("/sessions/current/step-up", J{"password": wrongPassword}).Want(401)
	guarded(sam).Want(401).Has("code", "step_up_required")
	sam.Post("/sessions/current/step-up", J{"password": servertest.Password}).Want(204)
	guarded(sam).Want(201)
	guarded(other).Want(401).Has("code", "step_up_required")
}

func TestTokens(t *testing.T) {
	n := start(t)
	sam, robin := n.User("sam"), n.User("robin")
	tokens := "/principals/" + sam.ID + "/tokens"
	for kind, c := range map[string]*client{"pat": tokenFor(robin, robin.ID), "app": newApp(n), "agt": newAgent(n)} {
		if !strings.HasPrefix(c.Token, "bothy_"+kind+"_") {
			t.Errorf("a token of the kind %s is %q", kind, c.Token)
		}
		c.Get("/me").Want(200).Has("id", c.ID)
	}

	sam.Post(tokens, J{"name": "Late", "expires_at": "2001-01-01T00:00:00Z"}).Want(400).Has("errors.0.pointer", "/expires_at")
	sam.Post(tokens, J{"name": "Wide", "scopes": []string{"all"}}).Want(400).Has("errors.0.pointer", "/scopes/0")
	robin.Post(tokens, J{"name": "Foreign"}).Want(403).Has("reason", "owner_only")

	brief := &client{Node: n, Token: sam.Post(tokens, J{"name": "Brief", "expires_at": n.Clock.Now().Add(time.Hour)}).Want(201).Text("secret")}
	lasting := tokenFor(sam, sam.ID)
	brief.Get("/me").Want(200)
	list := sam.Get(tokens).Want(200).Has("items.#.name", `["Brief","Script"]`, "items.1.last_used_at", "")
	if list.Text("items.0.last_used_at") == "" || strings.Contains(list.Body, "bothy_") {
		t.Errorf("the list lacks the last use or shows a secret: %s", list.Body)
	}
	wantNowhere(n, lasting.Token[10:53])

	n.Clock.Advance(time.Hour)
	brief.Get("/me").Want(401)
	lasting.Get("/me").Want(200)

	del(robin, "/tokens/"+list.Text("items.1.id")).Want(404)
	del(sam, "/tokens/"+list.Text("items.1.id")).Want(204)
	lasting.Get("/me").Want(401)
}
