package console

import (
	"net/http"
	"regexp"

	"google.golang.org/protobuf/proto"

	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
)

// errSignedOut has a reason so that the script can tell it from a wrong password.
var errSignedOut = &fault.Error{
	Code: fault.Unauthenticated, Reason: "signed_out",
	Detail: "You are signed out. Sign in again in another tab, and what you typed here stays.",
}

// cookieName has, over TLS, the prefix that keeps a neighbouring host from setting the cookie.
func (c *console) cookieName() string {
	if c.secure {
		return "__Host-bothy_session"
	}
	return "bothy_session"
}

// setCookie uses Lax, so that a link to a message works from a pager or a mail. No GET changes anything.
func (v *visit) setCookie(c http.Cookie) {
	c.Name, c.Path, c.HttpOnly, c.Secure, c.SameSite = v.cookieName(), "/", true, v.secure, http.SameSiteLaxMode
	http.SetCookie(v.w, &c)
}

// endSession drops a dead cookie, which would draw on rl.public_auth with every request.
func (v *visit) endSession() {
	if v.cookie(v.cookieName()) != "" {
		v.setCookie(http.Cookie{MaxAge: -1})
	}
}

// identify sets Me.
func (v *visit) identify() (err error) {
	if v.Me != nil {
		return nil
	}
	if v.cookie(v.cookieName()) == "" {
		return errSignedOut
	}
	if v.Me, err = v.api.GetMe(v.ctx, &pb.GetMeRequest{}); fault.Is(err, fault.Unauthenticated) {
		v.endSession()
		return errSignedOut
	}
	return err
}

func (v *visit) signInPage() error {
	if v.identify() == nil {
		return v.redirect(v.Next())
	}
	return v.write(http.StatusOK, "sign in")
}

var ownPath = regexp.MustCompile(`^(/[a-z0-9-]+)+$`)

// Next is where to go after signing in. It never leaves the console.
func (v *visit) Next() string {
	if next := v.Param("next"); ownPath.MatchString(next) {
		return next
	}
	return "/"
}

// signIn keeps the token from the script: only the cookie has it.
func signIn(v *visit) (proto.Message, error) {
	session, err := submit(v, v.api.CreateSession)
	if err != nil {
		return nil, err
	}
	v.setCookie(http.Cookie{Value: session.GetToken(), Expires: session.GetExpiresAt().AsTime()})
	return session.GetUser(), nil
}

func signOut(v *visit) (proto.Message, error) {
	done, err := submit(v, v.api.DeleteSession)
	if err == nil {
		v.endSession()
	}
	return done, err
}
