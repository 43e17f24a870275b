package console

import (
	"net/http"
	"regexp"

	"google.golang.org/protobuf/proto"

	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
)

// errSignedOut has a reason so that it can be told apart from a wrong password.
var errSignedOut = &fault.Error{
	Code: fault.Unauthenticated, Reason: "signed_out",
	Detail: "You are signed out. Sign in again in another tab, and what you typed here stays.",
}

// cookieName uses the __Host- prefix over TLS, which stops a sibling subdomain from setting the cookie.
func (c *console) cookieName() string {
	if c.secure {
		return "__Host-bothy_session"
	}
	return "bothy_session"
}

// setCookie uses SameSite=Lax so that links from a pager or an email work. That is safe because no GET
// changes anything.
func (r *request) setCookie(c http.Cookie) {
	c.Name, c.Path, c.HttpOnly, c.Secure, c.SameSite = r.cookieName(), "/", true, r.secure, http.SameSiteLaxMode
	http.SetCookie(r.w, &c)
}

// clearCookie removes the cookie of a session that has ended. Left in place, it would count against
// rl.public_auth on every request.
func (r *request) clearCookie() {
	if r.cookie(r.cookieName()) != "" {
		r.setCookie(http.Cookie{MaxAge: -1})
	}
}

// authenticate checks the session and sets Me.
func (r *request) authenticate() (err error) {
	if r.Me != nil {
		return nil
	}
	if r.cookie(r.cookieName()) == "" {
		return errSignedOut
	}
	if r.Me, err = r.api.GetMe(r.ctx, &pb.GetMeRequest{}); fault.Is(err, fault.Unauthenticated) {
		r.clearCookie()
		return errSignedOut
	}
	return err
}

func (r *request) signInPage() error {
	if r.authenticate() == nil {
		return r.redirect(r.Next())
	}
	return r.write(http.StatusOK, "sign in")
}

var localPath = regexp.MustCompile(`^(/[a-z0-9-]+)+$`)

// Next returns where to go after signing in. It is always a local path, to prevent an open redirect.
func (r *request) Next() string {
	if next := r.Param("next"); localPath.MatchString(next) {
		return next
	}
	return "/"
}

// signIn puts the token only in the HttpOnly cookie, so that scripts never see it.
func signIn(r *request) (proto.Message, error) {
	session, err := submit(r, r.api.CreateSession)
	if err != nil {
		return nil, err
	}
	r.setCookie(http.Cookie{Value: session.GetToken(), Expires: session.GetExpiresAt().AsTime()})
	return session.GetUser(), nil
}

// signOut keeps the cookie if the server has not ended the session, so that the user sees the error and can retry.
func signOut(r *request) (proto.Message, error) {
	done, err := submit(r, r.api.DeleteSession)
	if err == nil {
		r.clearCookie()
	}
	return done, err
}
