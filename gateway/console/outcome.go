package console

import (
	"encoding/json"
	"html/template"
	"net/http"

	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

// outcome tells the script how a form has fared. The page stays, and with it whatever was typed.
type outcome struct {
	Answer json.RawMessage `json:"answer,omitempty"`
	// HTML is the answer in the template that is named after the action, if there is one.
	HTML template.HTML `json:"html,omitempty"`

	Code   fault.Code    `json:"code,omitempty"`
	Reason fault.Reason  `json:"reason,omitempty"`
	Detail string        `json:"detail,omitempty"`
	Errors []fault.Field `json:"errors,omitempty"`
}

// result is the dot of a template that is named after an action.
type result struct {
	V      *visit
	Answer proto.Message
}

func (v *visit) act() error {
	name := v.r.PathValue("action")
	if v.actions[name] == nil {
		return v.notFound()
	}
	status := http.StatusOK
	out, err := v.run(name)
	if err != nil {
		f := v.faultOf(err)
		status, out = f.Code.Status(), outcome{Code: f.Code, Reason: f.Reason, Detail: f.Detail, Errors: f.Fields}
		if f.Code == fault.Internal {
			out.Detail += " " + v.CorrelationID()
		}
	}
	v.w.Header().Set("Content-Type", "application/json")
	v.w.WriteHeader(status)
	_ = json.NewEncoder(v.w).Encode(out)
	return nil
}

// maxSignInBytes fits the longest valid credentials, percent-encoded.
const maxSignInBytes = 32 << 10

func (v *visit) run(name string) (out outcome, err error) {
	limit, tooLarge := v.FormLimit.Bytes, fault.TooLarge("The form", v.FormLimit.Key, v.FormLimit.Bytes)
	if name == signInAction {
		limit, tooLarge = maxSignInBytes, fault.New(fault.PayloadTooLarge, "The handle or the password is too long.")
	} else if err := v.identify(); err != nil { // First, so that a stranger's body is never read.
		return out, err
	}
	if err := v.readForm(limit, tooLarge); err != nil {
		return out, err
	}
	answer, err := v.actions[name](v)
	if err != nil {
		return out, err
	}
	if out.Answer, err = call.JSON.Marshal(answer); err == nil && templates().Lookup(name) != nil {
		out.HTML, err = render(name, result{v, answer})
	}
	return out, err
}
