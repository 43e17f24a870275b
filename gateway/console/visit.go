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

// visit is one request, and the dot of every page's template.
type visit struct {
	*console
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context

	// ID is the {id} of the route.
	ID string
	// Me is set once the session has been checked.
	Me *pb.Me
	// Seq is where the event log stood before the page read anything, so live updates from there leave no gap.
	Seq int64
	// Heading, Watched and Body are what a page hands to the layout.
	Heading, Watched string
	Body             template.HTML
	// Problem is what the error page shows.
	Problem *fault.Error

	spaces     []*pb.Space
	channels   []*pb.Channel
	principals []*pb.Principal
}

func (c *console) handle(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, w: w, r: r, ID: r.PathValue("id")}
		v.ctx = context.WithValue(r.Context(), sessionKey{}, secret.Text(v.cookie(c.cookieName())))
		serve := serve
		if v.ID != "" && uuid.Validate(v.ID) != nil {
			serve = (*visit).notFound
		}
		if err := serve(v); err != nil {
			v.fail(err)
		}
	})
}

func (v *visit) cookie(name string) string {
	if c, err := v.r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

// page answers with the named template inside the layout.
func (v *visit) page(name string) (err error) {
	if err = v.identify(); err != nil {
		return err
	}
	if v.Seq, err = v.newestSeq(); err != nil {
		return err
	}
	if v.Body, err = render(name, v); err != nil {
		return err
	}
	return v.write(http.StatusOK, "layout")
}

// fragment answers with the named template alone.
func (v *visit) fragment(name string) error {
	if err := v.identify(); err != nil {
		return err
	}
	return v.write(http.StatusOK, name)
}

// write renders before it answers, so that a read that fails halfway leaves no half page.
func (v *visit) write(status int, name string) error {
	page, err := render(name, v)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = io.WriteString(v.w, string(page))
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) notFound() error {
	if strings.Contains(v.r.Header.Get("Accept"), "text/html") {
		return fault.ErrNotFound
	}
	v.NotFound(v.w, v.r)
	return nil
}

// fail shows err inside the layout, or on a bare page if the layout cannot be had either.
func (v *visit) fail(err error) {
	v.Problem = v.faultOf(err)
	if v.Problem.Code == fault.Unauthenticated {
		v.endSession()
		_ = v.redirect("/sign-in?" + url.Values{"next": {v.r.URL.Path}}.Encode())
		return
	}
	status := v.Problem.Code.Status()
	v.Watched = ""
	if v.Body, err = render("problem", v); err != nil || v.Me == nil || v.Seq == 0 || v.write(status, "layout") != nil {
		_ = v.write(status, "bare")
	}
}

// faultOf logs an error that the core has not seen.
func (v *visit) faultOf(err error) *fault.Error {
	if _, known := errors.AsType[*fault.Error](err); !known {
		v.Logger.ErrorContext(v.ctx, "console failed", "http.route", v.r.Pattern, "bothy.code", fault.Internal,
			"correlation_id", v.CorrelationID(), "error", err)
	}
	return fault.From(err)
}

// home opens the first channel that is in use.
func (v *visit) home() error {
	if err := v.identify(); err != nil {
		return err
	}
	channels, err := v.Channels()
	if err != nil {
		return err
	}
	for _, c := range channels {
		if c.ArchivedAt == nil {
			return v.redirect("/channels/" + c.GetId())
		}
	}
	return v.page("welcome")
}

// Title names the page. It prints nothing.
func (v *visit) Title(title string) string {
	v.Heading = title
	return ""
}

// Watch says which channel the page belongs to, and wants the messages of. It prints nothing.
func (v *visit) Watch(channel string) string {
	v.Watched = channel
	return ""
}

// Param returns a value of the query or of the posted form.
func (v *visit) Param(name string) string { return v.r.FormValue(name) }

// Path returns the path of a known page.
func (v *visit) Path() string { return v.r.URL.Path }

// Theme returns the visitor's choice of "light" or "dark", if they have made one.
func (v *visit) Theme() string { return v.cookie("bothy_theme") }

// CorrelationID finds the visit in the server's log.
func (v *visit) CorrelationID() string { return call.From(v.ctx).CorrelationID }
