package gateway

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"regexp"
	"strconv"

	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

// problem is an error as RFC 9457 has it.
type problem struct {
	Type          string        `json:"type"`
	Title         string        `json:"title"`
	Status        int           `json:"status"`
	Code          fault.Code    `json:"code"`
	Reason        fault.Reason  `json:"reason,omitempty"`
	Detail        string        `json:"detail,omitempty"`
	Errors        []fault.Field `json:"errors,omitempty"`
	Instance      string        `json:"instance"`
	CorrelationID string        `json:"correlation_id"`
}

func problemOf(r *http.Request, f *fault.Error) problem {
	e := call.From(r.Context())
	f = explainQuery(f)
	return problem{
		Type: "urn:bothy:problem:" + string(f.Code), Title: f.Code.Title(), Status: cmp.Or(e.Status, f.Code.Status()),
		Code: f.Code, Reason: f.Reason, Detail: f.Detail, Errors: f.Fields,
		Instance: redact(r.URL.EscapedPath()), CorrelationID: e.CorrelationID,
	}
}

var unreadParameter = regexp.MustCompile(`^(?:parsing|too many values for) field "(\w+)"`)

// explainQuery rewords the error of the generated query parser, which names its parameter only in prose
// and repeats the value.
func explainQuery(f *fault.Error) *fault.Error {
	if name := unreadParameter.FindStringSubmatch(f.Detail); name != nil {
		return fault.At("/"+name[1], fault.InvalidType, "Give this parameter once, and if it is a number, as a whole one within its range.")
	}
	return f
}

func writeProblem(w http.ResponseWriter, r *http.Request, f *fault.Error) {
	p := problemOf(r, f)
	body, _ := json.Marshal(p) // It holds only strings and numbers.
	body = append(body, '\n')

	h := w.Header()
	h.Set("Content-Type", "application/problem+json")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	if f.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int(math.Ceil(f.RetryAfter.Seconds()))))
	}
	if p.Status == http.StatusUnauthorized {
		h.Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(p.Status)
	_, _ = w.Write(body)
}

var (
	afterHookID = regexp.MustCompile(`(?i)(/hooks/+[^/]+/).+`)
	anyToken    = regexp.MustCompile(`bothy_[a-z]{3}_[^/]*`)
)

// redact takes the token out of a path, also out of one that matches no route.
func redact(path string) string {
	return anyToken.ReplaceAllLiteralString(afterHookID.ReplaceAllString(path, "${1}{token}"), "{token}")
}

// NotFound answers a path that no route has.
func (g *Gateway) NotFound(w http.ResponseWriter, r *http.Request) {
	g.unmatched(w, r, http.StatusNotFound)
}

// unmatched answers and logs a request that never reaches the chain. Its path is not logged.
func (g *Gateway) unmatched(w http.ResponseWriter, r *http.Request, status int) {
	f := fault.ErrNotFound
	if status == http.StatusMethodNotAllowed {
		f = fault.New(fault.MethodNotAllowed, "This path takes another method: POST for a webhook. "+apiRoot+"/openapi.json lists them all.")
	}
	e := call.From(r.Context())
	g.Logger.InfoContext(r.Context(), "request", "http.route", "unmatched", "http.response.status_code", f.Code.Status(),
		"correlation_id", e.CorrelationID, "client.address", e.ClientIP.String())
	writeProblem(w, r, f)
}
