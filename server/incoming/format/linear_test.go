package format_test

import (
	"math/bits"
	"runtime"
	"strings"
	"testing"

	"example.com/bothy/server/base/fault"
)

// maxBody is the default of webhook_in.max_body_bytes.
const maxBody = 8 << 20

func repeated(piece string, size int) string { return strings.Repeat(piece, size/len(piece)) }

// collision gives a text of about size bytes that has the rolling hash of as many letters b, and differs
// from them only at its end. Go's search for it in a run of b compares nearly all of it at every position.
func collision(size int) string {
	end := make([]byte, 256)
	for i := range end {
		end[i] = "ac"[bits.OnesCount(uint(i))%2]
	}
	return repeated("b", size) + string(end)
}

func TestBackticksAreSearchedOnce(t *testing.T) {
	p := parser
	p.MaxContentBytes *= 10
	for _, member := range []string{"text", "content"} {
		// The escape takes one backtick of each pair, and no single one ever closes the other.
		body := `{"` + member + `":"` + repeated("\\\\`` ", maxBody/2) + `"}`
		var err error
		if promptly(t, func() { _, err = p.Parse(request(body), nil) }); err != nil {
			t.Error(err)
		}
	}
}

func TestReleaseNamesAreComparedOnceCut(t *testing.T) {
	body := `{"action":"published","release":{"tag_name":"` + collision(maxBody/4) + `","name":"` + repeated("b", maxBody*3/4) + `"}}`
	var err error
	if promptly(t, func() { _, err = parser.Parse(request(body, "X-GitHub-Event", "release"), nil) }); err != nil {
		t.Error(err)
	}
}

func TestTemplatePaysForLongSearches(t *testing.T) {
	body := `{"run":"` + repeated("b", 60_000) + `","end":"` + collision(0) + `","list":[` + strings.Repeat("1,", 1000) + `1]}`
	for _, search := range []string{`text.contains(part)`, `text.split(part) == []`, `text.replace(part, "") == ""`} {
		program := compile(t, rebound("body.run", "a + a", 4,
			`cel.bind(text, a + a, cel.bind(part, a + body.end, body.list.exists(i, `+search+`) ? "a" : "b"))`))
		var err error
		promptly(t, func() { _, err = parser.Parse(request(body), program) })
		wantFault(t, err, fault.ValidationFailed, "cost limit")
	}
}

func TestSlackBlocksAreRenderedOnlyAsFarAsTheyAreShown(t *testing.T) {
	const styled = `{"style":{"bold":true,"italic":true,"strike":true,"code":true},"text":"`
	for name, block := range map[string]string{
		"styled lines": `"type":"rich_text","elements":[{"elements":[` + styled + repeated(`a\n`, maxBody) + `"}]}]`,
		"styled spans": `"type":"rich_text","elements":[{"elements":[` + repeated(styled+repeated(`a\n`, 1000)+`"},`, maxBody) + `{}]}]`,
		"list items":   `"type":"rich_text","elements":[{"type":"rich_text_list","elements":[` + repeated(`{"elements":[`+styled+repeated(`a\n`, 1000)+`"}]},`, maxBody) + `{}]}]`,
		"lists":        `"type":"rich_text","elements":[` + repeated(`{"type":"rich_text_list","elements":[{"elements":[`+styled+repeated(`a\n`, 1000)+`"}]}]},`, maxBody) + `{}]`,
		"table rows":   `"type":"table","rows":[` + repeated(`["***"],`, maxBody) + `[1]]`,
	} {
		r := request(`{"blocks":[{` + block + `}]}`)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m, err := parser.Parse(r, nil)
		runtime.ReadMemStats(&after)
		if err != nil || !strings.HasSuffix(m.Content, "...") {
			t.Errorf("%s: got %v and a message that ends in %q", name, err, m.Content[max(0, len(m.Content)-20):])
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 20*maxBody {
			t.Errorf("%s: allocated %d times the size of the body", name, allocated/maxBody)
		}
	}
}
