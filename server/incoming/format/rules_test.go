package format_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/incoming/format"
)

const (
	token = "bothy_whi_EXAMPLE000000000000000000000000000000000000_2WwD3e"
	idV7  = "019b7c3e-8a00-7000-8000-000000000001"
	idV4  = "019b7c3e-8a00-4000-8000-000000000001"
)

func parse(t testing.TB, body string, headers ...string) format.Message {
	t.Helper()
	m, err := parser.Parse(request(body, headers...), nil)
	if err != nil {
		t.Fatalf("%.200s: %v", body, err)
	}
	return m
}

func wantField(t *testing.T, err error, pointer string, code fault.FieldCode) {
	t.Helper()
	if !fault.Is(err, fault.ValidationFailed) ||
		!slices.ContainsFunc(fault.From(err).Fields, func(f fault.Field) bool { return f.Pointer == pointer && f.Code == code }) {
		t.Errorf("got %v, want %s at %q", err, code, pointer)
	}
}

func wantFault(t *testing.T, err error, code fault.Code, words ...string) {
	t.Helper()
	if !fault.Is(err, code) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(fault.From(err).Detail, w) }) {
		t.Errorf("got %v, want %s naming %q", err, code, words)
	}
}

func TestRecognition(t *testing.T) {
	const alerts = `"status":"firing","alerts":[{"status":"firing","labels":{}}]`
	for body, want := range map[string]format.Name{
		`{` + alerts + `,"added_later":[1]}`:           format.Alertmanager,
		`{` + alerts + `,"version":"1","title":"t"}`:   format.Grafana,
		`{` + alerts + `,"orgId":1,"text":"t"}`:        format.Grafana,
		`{"content\u005fmd":"a"}`:                      format.Native,
		`{"text":"a","content":"b","alerts":null}`:     format.Slack,
		`{"text":"","attachments":[],"content":"b"}`:   format.Discord,
		`{"content":null,"embeds":[{"title":"b"}]}`:    format.Discord,
		`channel=ops&payload=%7B%22text%22%3A%221%22}`: format.Slack,
		`[backup] done`:                format.Text,
		`[1/3] done`:                   format.Text,
		`42`:                           format.Text,
		`load=3`:                       format.Text,
		`payload=lost`:                 format.Text,
		`https://example.com/?a=1&b=2`: format.Text,
	} {
		if got := parse(t, body).Format; got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestSameMessageHoweverItTravels(t *testing.T) {
	const text = "a+b; 5% https://example.com/?x=1&y=2 Grüße"
	body := `{"text":"` + text + `"}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(body)
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range []string{body, "\ufeff" + body, utf16, "\r\n" + body + "\r\n", "payload=" + body, "payload=" + url.QueryEscape(body) + "\n"} {
		for _, contentType := range []string{"", "text/plain", "application/json", "application/x-www-form-urlencoded"} {
			if got := parse(t, b, "Content-Type", contentType).Content; got != text {
				t.Errorf("%q as %q: got %q", b, contentType, got)
			}
		}
	}
}

func TestPayloadBesideOtherFields(t *testing.T) {
	for _, text := range []string{"a+b", "50% done", "a%20b; c&d=e&payload=f"} {
		body := `{"text":"` + text + `"}`
		encoded := url.QueryEscape(body)
		for _, value := range []string{body, encoded, strings.NewReplacer("%7B", "{", "%7D", "}", "%3B", ";").Replace(encoded)} {
			for _, form := range []string{"payload=" + value, "payload=" + value + "&channel=x", "icon=5%&payload=" + value + "&channel=x"} {
				if got := parse(t, form).Content; got != text {
					t.Errorf("%s: got %q", form, got)
				}
			}
		}
	}
}

func TestFormFieldsAreNeverPosted(t *testing.T) {
	for _, text := range []string{"Backup done", "one\ntwo", "status=ok disk=91%", "Is it up?", "See https://example.com/?run=4"} {
		for _, body := range []string{"text=" + text + "&token=EXAMPLEsecret", "auth[token]=EXAMPLEsecret&text=" + text} {
			_, err := parser.Parse(request(body), nil)
			wantField(t, err, "", fault.Invalid)
		}
	}
	for _, body := range []string{
		"status=ok disk=91%", "team=R&D cost=3", "a=1 && b=2", "GET /search?q=a&page=2",
		"level=info path=/search?q=a&page=2 status=200", `level=info msg="GET /search?q=a&page=2"`,
	} {
		if got := parse(t, body); got.Format != format.Text || got.Content != body {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

func TestUnreadableBodies(t *testing.T) {
	for body, words := range map[string][]string{
		"{\"text\":\"one\ntwo\"}":                  {"offset 12", "line break"},
		`{"text":"a"`:                              {"offset 11", "ends before"},
		`{"text":"a",}`:                            {"offset"},
		`{'text':'a'}`:                             {"offset 1"},
		`{"text":"a"} {"text":"b"}`:                {"offset 13", "after the end"},
		`[{"text":"a"}`:                            {"offset"},
		`payload={"text":"a"}}&channel=x`:          {"offset 12", "after the end"},
		`payload={"text":`:                         {"offset"},
		"{\"text\":\"Gr\xfc\xdfe\"}":               {"UTF-8", "offset 11"},
		"caf\xe9":                                  {"UTF-8", "offset 3"},
		"\ufeffcaf\xe9":                            {"UTF-8", "offset 3"},
		strings.Repeat("[", 1<<20):                 {"http.max_json_depth"},
		strings.Repeat(`{"a":`, parser.MaxDepth+1): {"http.max_json_depth"},
	} {
		_, err := parser.Parse(request(body), nil)
		wantFault(t, err, fault.MalformedRequest, words...)
	}
	parse(t, `{"text":"at the limit","a":`+strings.Repeat("[", parser.MaxDepth-1)+strings.Repeat("]", parser.MaxDepth-1)+`}`)
}

func TestRefusals(t *testing.T) {
	const alert = `{"status":"firing","labels":{}}`
	for _, c := range []struct {
		body, pointer string
		code          fault.FieldCode
	}{
		{``, "", fault.Empty},
		{" \x00\n", "", fault.Empty},
		{`{}`, "/content_md", fault.Required},
		{`[1]`, "", fault.InvalidType},
		{`user=alex&password=EXAMPLE`, "", fault.Invalid},
		{`{"a/b":1}`, "/a~1b", fault.UnknownMember},
		{`{"blocks":[{"type":"divider"},{"type":"future"}]}`, "", fault.Empty},
		{`{"embeds":[{}]}`, "", fault.Empty},

		{`{"content_md":""}`, "/content_md", fault.Empty},
		{`{"content_md":" \n"}`, "/content_md", fault.Empty},
		{`{"content_md":1}`, "/content_md", fault.InvalidType},
		{`{"content_md":"a\u0000"}`, "/content_md", fault.Invalid},
		{`{"content_md":"a\ud83d"}`, "/content_md", fault.Invalid},
		{`{"content_md":"a","content_md":"b"}`, "/content_md", fault.Invalid},
		{`{"content_md":"a","text":"b"}`, "/text", fault.UnknownMember},
		{`{"content_md":"a","title":" "}`, "/title", fault.Empty},
		{`{"content_md":"a","title":"a\nb"}`, "/title", fault.Invalid},
		{`{"content_md":"a","title":"a\u202eb"}`, "/title", fault.Invalid},
		{`{"content_md":"a","title":"` + strings.Repeat("ü", parser.MaxTitleChars+1) + `"}`, "/title", fault.TooLong},
		{`{"content_md":"a","key":"` + strings.Repeat("k", 256) + `"}`, "/key", fault.TooLong},
		{`{"content_md":"a","key":"\u0000"}`, "/key", fault.Invalid},
		{`{"content_md":"a","thread_id":"main"}`, "/thread_id", fault.Invalid},
		{`{"content_md":"a","client_msg_id":"` + idV4 + `"}`, "/client_msg_id", fault.NotUUIDv7},

		{`{"title":"t","content_md":"a","alerts":[` + alert + `]}`, "/title", format.Mixed},
		{`{"content_md":"a","status":"firing"}`, "/content_md", format.Mixed},
		{`{"status":"firing"}`, "/alerts", fault.Required},
		{`{"status":"firing","alerts":[]}`, "/alerts", fault.TooFewItems},
		{`{"status":"firing","alerts":"none"}`, "/alerts", fault.InvalidType},
		{`{"status":"open","alerts":[` + alert + `]}`, "/status", fault.Invalid},
		{`{"version":"5","status":"firing","alerts":[` + alert + `]}`, "/version", fault.Invalid},
		{`{"truncatedAlerts":-1,"status":"firing","alerts":[` + alert + `]}`, "/truncatedAlerts", fault.Invalid},
		{`{"status":"firing","alerts":[` + alert + `,{"status":"firing"}]}`, "/alerts/1/labels", fault.Required},
		{`{"status":"firing","alerts":[{"labels":{}}]}`, "/alerts/0/status", fault.Required},
		{`{"status":"firing","alerts":[{"status":"firing","labels":{"port":80}}]}`, "/alerts/0/labels/port", fault.InvalidType},
	} {
		_, err := parser.Parse(request(c.body), nil)
		wantField(t, err, c.pointer, c.code)
	}
}

func TestNativePost(t *testing.T) {
	m := parse(t, `{"content_md":" <b>\r\n@alex\u001b ","title":" Nightly ","thread_id":"`+idV4+`","client_msg_id":"`+idV7+`","key":"k"}`)
	typed, err := parser.Native(format.NativePost{ContentMD: " <b>\r\n@alex\x1b ", Title: "Nightly", ThreadID: idV4, ClientMsgID: idV7, Key: "k"})
	if err != nil || m != typed || m.Content != " <b>\r\n@alex\x1b " || m.Title != "Nightly" || m.Key != "k" ||
		m.ThreadID.String() != idV4 || m.ClientMsgID.String() != idV7 {
		t.Errorf("JSON gave %+v, typed gave %+v and %v", m, typed, err)
	}
	if m := parse(t, `{"content_md":"a","title":"","thread_id":null}`); m != (format.Message{Format: format.Native, Content: "a"}) {
		t.Errorf("empty and null members gave %+v", m)
	}

	full := strings.Repeat("a", parser.MaxContentBytes)
	parse(t, `{"content_md":"`+full+`"}`)
	_, err = parser.Native(format.NativePost{ContentMD: full + "a"})
	wantFault(t, err, fault.PayloadTooLarge, "message.max_content_bytes")
}

func TestDisabledFormatDoesNotFallThrough(t *testing.T) {
	for _, s := range samples(t) {
		name, p := format.Name(s.Format), parser
		if !slices.Contains(format.Names(), name) {
			continue
		}
		var program *format.Program
		if name == format.Template {
			program = compile(t, `"a"`)
		}
		p.Enabled = slices.DeleteFunc(format.Names(), func(n format.Name) bool { return n == name })
		m, err := p.Parse(s.request(t), program)
		if wantField(t, err, "", format.Disabled); m.Format != name {
			t.Errorf("%s: got format %q", s.File, m.Format)
		}
	}
	_, err := format.Parser{}.Native(format.NativePost{ContentMD: "a"})
	wantField(t, err, "", format.Disabled)
}

func TestLongForeignTextIsCutVisibly(t *testing.T) {
	long := strings.Repeat("ü🔥", parser.MaxContentBytes)
	for _, body := range []string{long, `{"text":"` + long + `"}`, `{"embeds":[{"description":"` + long + `"}]}`} {
		got := parse(t, body).Content
		if len(got) > parser.MaxContentBytes || len(got) < parser.MaxContentBytes-8 || !utf8.ValidString(got) || !strings.HasSuffix(got, "...") {
			t.Errorf("got %d bytes that end in %q", len(got), got[max(0, len(got)-12):])
		}
	}
}

func TestHookTokenIsNeverRepeated(t *testing.T) {
	hook := "https://bothy.example.com/api/v1/hooks/" + idV7 + "/" + token
	for _, c := range []struct{ body, event, template string }{
		{body: hook},
		{body: `{"content_md":"` + hook + `","title":"` + token + `"}`},
		{body: `{"text":"<` + hook + `|here> ` + hook + `"}`},
		{body: `{"status":"firing","commonLabels":{"alertname":"` + hook + `"},"alerts":[{"status":"firing","labels":{}}]}`},
		{body: `{"` + hook + `":1}`},
		{body: `{"hook":{"config":{"url":"` + hook + `"}}}`, event: "ping"},
		{body: `{"action":"` + hook + `"}`, event: "future"},
		{body: `{"url":"` + hook + `"}`, template: `body.url.replace("_", " ")`},
		{body: `{"url":"` + hook + `"}`, template: `body[body.url]`},
	} {
		var program *format.Program
		if c.template != "" {
			program = compile(t, c.template)
		}
		m, err := parser.Parse(request(c.body, "X-GitHub-Event", c.event), program)
		seen := m.Content + m.Title + m.Ignored
		if m.Group != nil {
			seen += m.Group.Title
		}
		if err != nil {
			seen += err.Error()
		}
		if seen == "" || strings.Contains(seen, "EXAMPLE0") || strings.Contains(seen, "2WwD3e") {
			t.Errorf("%s gave %q", c.body, seen)
		}
	}
}

func TestSuccess(t *testing.T) {
	for _, c := range []struct {
		message format.Message
		wait    bool
		want    format.Answer
	}{
		{format.Message{Format: format.Native}, true, format.Answer{Status: 201}},
		{format.Message{Format: format.Slack}, false, format.Answer{Status: 200, Text: "ok"}},
		{format.Message{Format: format.Discord}, false, format.Answer{Status: 204}},
		{format.Message{Format: format.Discord}, true, format.Answer{Status: 200}},
		{format.Message{Format: format.GitHub, Ignored: "why"}, false, format.Answer{Status: 204}},
	} {
		if got := c.message.Success(c.wait); got != c.want {
			t.Errorf("%s: got %v, want %v", c.message.Format, got, c.want)
		}
	}
}

func TestDeliveryID(t *testing.T) {
	for header, want := range map[string]string{
		"X-Gitea-Delivery": "42", "X-GitHub-Delivery": "42", "X-Gitlab-Event-UUID": "42", "webhook-id": "42",
		"Idempotency-Key": "", "X-Gitlab-Webhook-UUID": "",
	} {
		if got := parse(t, `{"text":"a"}`, header, "42").DeliveryID; got != want {
			t.Errorf("%s: got %q, want %q", header, got, want)
		}
	}
}
