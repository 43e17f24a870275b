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

// problem is an RFC 9457 problem document.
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
	info := call.From(r.Context())
	f = explainQuery(f)
	return problem{
		Type: "urn:bothy:problem:" + string(f.Code), Title: f.Code.Title(), Status: cmp.Or(info.Status, f.Code.Status()),
		Code: f.Code, Reason: f.Reason, Detail: f.Detail, Errors: f.Fields,
		Instance: redact(r.URL.EscapedPath()), CorrelationID: info.CorrelationID,
	}
}

var queryParserError = regexp.MustCompile(`^(?:parsing|too many values for) field "(\w+)"`)

// explainQuery turns an error of the generated query parser into a field error. The original names the
// parameter only in prose, and echoes the value.
func explainQuery(f *fault.Error) *fault.Error {
	if name := queryParserError.FindStringSubmatch(f.Detail); name != nil {
		return fault.At("/"+name[1], fault.InvalidType, "Give this parameter once, and if it is a number, as a whole one within its range.")
	}
	return f
}

func writeProblem(w http.ResponseWriter, r *http.Request, f *fault.Error) {
	p := problemOf(r, f)
	body, _ := json.Marshal(p) // Strings and numbers cannot fail to marshal.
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

// redact removes tokens from a path, including a mistyped path that matches no route.
func redact(path string) string {
	return anyToken.ReplaceAllLiteralString(afterHookID.ReplaceAllString(path, "${1}{token}"), "{token}")
}
