package console

import (
	"encoding/json"
	"html/template"
	"net/http"

	"google.golang.org/protobuf/proto"

	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
)

// formResult is the JSON response to a form. The script shows it without leaving the page, so that an error
// loses nothing that was typed.
type formResult struct {
	Response json.RawMessage `json:"response,omitempty"`
	// HTML is the response rendered by the template named after the action, if there is one.
	HTML template.HTML `json:"html,omitempty"`

	Code   fault.Code    `json:"code,omitempty"`
	Reason fault.Reason  `json:"reason,omitempty"`
	Detail string        `json:"detail,omitempty"`
	Errors []fault.Field `json:"errors,omitempty"`
}

// actionData is the data of a template that is named after an action.
type actionData struct {
	Req      *request
	Response proto.Message
}

func (r *request) handleForm() error {
	name := r.req.PathValue("action")
	if r.actions[name] == nil {
		return r.notFound()
	}
	status := http.StatusOK
	out, err := r.runAction(name)
	if err != nil {
		f := r.faultOf(err)
		status, out = f.Code.Status(), formResult{Code: f.Code, Reason: f.Reason, Detail: f.Detail, Errors: f.Fields}
		if f.Code == fault.Internal {
			out.Detail += " " + r.CorrelationID()
		}
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	_ = json.NewEncoder(r.w).Encode(out)
	return nil
}

// maxSignInBytes fits the longest valid credentials, percent-encoded.
const maxSignInBytes = 32 << 10

func (r *request) runAction(name string) (out formResult, err error) {
	limit, tooLarge := r.FormLimit.Bytes, fault.TooLarge("The form", r.FormLimit.Key, r.FormLimit.Bytes)
	if name == signInAction {
		limit, tooLarge = maxSignInBytes, fault.New(fault.PayloadTooLarge, "The handle or the password is too long.")
	} else if err := r.authenticate(); err != nil { // Before reading, so that an anonymous body costs no memory.
		return out, err
	}
	if err := r.readForm(limit, tooLarge); err != nil {
		return out, err
	}
	response, err := r.actions[name](r)
	if err != nil {
		return out, err
	}
	if out.Response, err = call.JSON.Marshal(response); err == nil && templates().Lookup(name) != nil {
		out.HTML, err = render(name, actionData{r, response})
	}
	return out, err
}
