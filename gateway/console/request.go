package console

import (
	"context"
	"errors"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/uuid"

	pb "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/secret"
)

// request is one HTTP request to the console, and the data (dot) of every page template.
type request struct {
	*console
	w   http.ResponseWriter
	req *http.Request
	ctx context.Context

	// ID is the {id} of the route.
	ID string
	// Me is set once the session has been checked.
	Me *pb.Me
	// Seq is the event log's position before the page read anything, so live updates from there miss nothing.
	Seq int64
	// Heading, Watched and Body are set by the page for the layout.
	Heading, Watched string
	Body             template.HTML
	// Problem is what the error page shows.
	Problem *fault.Error

	spaces     []*pb.Space
	channels   []*pb.Channel
	principals []*pb.Principal
}

func (c *console) handle(serve func(*request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r := &request{console: c, w: w, req: req, ID: req.PathValue("id")}
		r.ctx = context.WithValue(req.Context(), sessionKey{}, secret.Text(r.cookie(c.cookieName())))
		serve := serve
		if r.ID != "" && uuid.Validate(r.ID) != nil {
			serve = (*request).notFound
		}
		if err := serve(r); err != nil {
			r.fail(err)
		}
	})
}

func (r *request) cookie(name string) string {
	if c, err := r.req.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

// page responds with the named template inside the layout.
func (r *request) page(name string) (err error) {
	if err = r.authenticate(); err != nil {
		return err
	}
	if r.Seq, err = r.newestSeq(); err != nil {
		return err
	}
	if r.Body, err = render(name, r); err != nil {
		return err
	}
	return r.write(http.StatusOK, "layout")
}

// fragment responds with the named template alone.
func (r *request) fragment(name string) error {
	if err := r.authenticate(); err != nil {
		return err
	}
	return r.write(http.StatusOK, name)
}

// write renders into a buffer first, so that a failed read yields an error page instead of half a page.
func (r *request) write(status int, name string) error {
	page, err := render(name, r)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(status)
	_, _ = io.WriteString(r.w, string(page))
	return nil
}

func (r *request) redirect(to string) error {
	http.Redirect(r.w, r.req, to, http.StatusSeeOther)
	return nil
}

func (r *request) notFound() error {
	if strings.Contains(r.req.Header.Get("Accept"), "text/html") {
		return fault.ErrNotFound
	}
	r.NotFound(r.w, r.req)
	return nil
}

// fail shows err inside the layout, or on a bare page if the layout cannot be rendered either.
func (r *request) fail(err error) {
	r.Problem = r.faultOf(err)
	if r.Problem.Code == fault.Unauthenticated {
		r.clearCookie()
		_ = r.redirect("/sign-in?" + url.Values{"next": {r.req.URL.Path}}.Encode())
		return
	}
	status := r.Problem.Code.Status()
	r.Watched = ""
	if r.Body, err = render("problem", r); err != nil || r.Me == nil || r.Seq == 0 || r.write(status, "layout") != nil {
		_ = r.write(status, "bare")
	}
}

// faultOf converts err for display. It logs the console's own errors; the core has logged the others.
func (r *request) faultOf(err error) *fault.Error {
	if _, known := errors.AsType[*fault.Error](err); !known {
		r.Logger.ErrorContext(r.ctx, "console failed", "http.route", r.req.Pattern, "bothy.code", fault.Internal,
			"correlation_id", r.CorrelationID(), "error", err)
	}
	return fault.From(err)
}

// home redirects to the first channel that is not archived.
func (r *request) home() error {
	if err := r.authenticate(); err != nil {
		return err
	}
	channels, err := r.Channels()
	if err != nil {
		return err
	}
	for _, c := range channels {
		if c.ArchivedAt == nil {
			return r.redirect("/channels/" + c.GetId())
		}
	}
	return r.page("welcome")
}

// Title sets the title of the page. It returns "" so that a template can call it without output.
func (r *request) Title(title string) string {
	r.Heading = title
	return ""
}

// Watch sets the channel whose live messages the page receives. Like Title, it returns "".
func (r *request) Watch(channel string) string {
	r.Watched = channel
	return ""
}

// Param returns a value of the query or of the posted form.
func (r *request) Param(name string) string { return r.req.FormValue(name) }

// Path returns the path of the request.
func (r *request) Path() string { return r.req.URL.Path }

// Theme returns "light" or "dark" if the user has chosen one.
func (r *request) Theme() string { return r.cookie("bothy_theme") }

// CorrelationID identifies the request in the server's log.
func (r *request) CorrelationID() string { return call.From(r.ctx).CorrelationID }
