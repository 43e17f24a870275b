package format_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/template"
	"example.com/bothy/server/incoming/format"
)

// promptly fails if work, which takes under a second when it is right, has blown up.
func promptly(t rapid.TB, work func()) {
	t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(time.Minute):
		t.Fatalf("still running after a minute")
	}
}

// rebound binds a to start, then to step so many times, and gives end.
func rebound(start, step string, times int, end string) string {
	return "cel.bind(a, " + start + ", " + strings.Repeat("cel.bind(a, "+step+", ", times) + end + strings.Repeat(")", times+1)
}

// filled repeats piece until the source is as long as a template can be.
func filled(before, piece, after string) string {
	return before + strings.Repeat(piece, (template.MaxSourceBytes-len(before)-len(after))/len(piece)) + after
}

func TestCostlyTemplatesAreRefusedWhenSaved(t *testing.T) {
	var ranges strings.Builder
	for i := range 400 {
		fmt.Fprintf(&ranges, `"".matches(r"(?i)[B-\x{%x}]"),`, 0x1e000+i)
	}
	for source, words := range map[string]string{
		"string(size([1]" + strings.Repeat(".map(x,{x:x})", 30) + "))":   "line 1, column 163: lists and maps are nested more than 12 deep",
		"string(size([1]" + strings.Repeat(".map(x,[x])", 200) + "))":    "nested",
		rebound("1", "{a: a}", 40, `"a"`):                                "nested",
		rebound("1", "true ? {1: a} : {}", 40, `"a"`):                    "nested",
		strings.Repeat("[", 100) + "1" + strings.Repeat("]", 100):        "nested",
		`escape(google.protobuf.ListValue{values: body}[0])`:             "Write a map",
		filled(`body.matches(r"`, `\pL{1000}`, `") ? "a" : "b"`):         "too large",
		filled(`body.matches(r"(?i)`, `[B-\x{1e942}]`, `") ? "a" : "b"`): "too large",
		`body.matches("a{300}") ? "a" : "b"`:                             "line 1, column 14: the regular expression is too large",
		"escape([" + ranges.String() + "true][0])":                       "too large in all",
	} {
		var err error
		promptly(t, func() { _, err = format.Compile(source) })
		wantFault(t, err, fault.ValidationFailed, words)
	}
}

// No value here is nested, but each comparison settles one open type as two copies of the next.
func TestOpenTypesDoNotGrow(t *testing.T) {
	const count = 40
	for _, open := range []string{"[]", "{}", "optional.none()", ".optional.none()", "body.value()", "body.first()", "body.or(body)", `body.?a["b"]`, "optional.unwrap(body)"} {
		for _, settle := range []string{"v%d == [{v%d: v%[2]d}]", "v%d == {v%d: v%[2]d}", "v%d == optional.of({v%d: v%[2]d})"} {
			var source strings.Builder
			for i := range count + 1 {
				fmt.Fprintf(&source, "cel.bind(v%d, %s, ", i, open)
			}
			for i := range count {
				fmt.Fprintf(&source, settle+" && ", i, i+1)
			}
			source.WriteString(`true ? "a" : "b"` + strings.Repeat(")", count+1))
			var err error
			if promptly(t, func() { _, err = format.Compile(source.String()) }); err != nil {
				t.Errorf("%s, %s: %v", open, settle, err)
			}
		}
	}
}

func TestAnyChainOfMacrosCompilesPromptly(t *testing.T) {
	steps := rapid.SampledFrom([]string{
		"{a: a}", "[a, a]", "[a] + []", "optional.of(a)", "type(a)", "[a].map(x, {x: a})", "{a: a}.filter(x, true)", "{?a: optional.of(a)}",
		"optional.of(a).optMap(x, {x: x})", "[{a: a}][0]", "{1: {a: a}}[?1]", `{"k": {a: a}}.k`, `{"k": {a: a}}.?k`, "true ? {} : {a: a}",
		"optional.none().orValue({a: a})", "[[], [a]].first()", "a.value()", "[]",
	})
	rapid.Check(t, func(t *rapid.T) {
		round := rapid.SliceOfN(steps, 1, 3).Draw(t, "round")
		source := "cel.bind(a, 1, " + strings.Repeat("cel.bind(a, "+strings.Join(round, ", cel.bind(a, ")+", ", 30) +
			`"a"` + strings.Repeat(")", 30*len(round)+1)
		var err error
		if promptly(t, func() { _, err = format.Compile(source) }); err != nil && !fault.Is(err, fault.ValidationFailed) {
			t.Fatal(err)
		}
	})
}

func TestNoStepOfARunIsFree(t *testing.T) {
	body := `{"s":"` + strings.Repeat("a", 60_000) + `","list":[` + strings.Repeat("1,", 25_000) + `1],"deep":[[` + strings.Repeat("[1],", 100_000) + `1]],` +
		`"folds":"` + strings.Repeat(`(?i)[B-\\x{1e942}]`, 3000) + `","repeats":"` + strings.Repeat(`a{1000}`, 140) + `"}`
	looped := func(condition string) string {
		return `body.list.exists(i, body.list.exists(j, ` + condition + `)) ? "a" : "b"`
	}
	for name, source := range map[string]string{
		"nested lists compared": looped(`body.deep != body.deep`),
		"optionals compared":    looped(`body.?deep != body.?deep`),
		"nested lists searched": looped(`!(body.deep in [body.deep])`),
		"constants":             looped(strings.Repeat("false||", 2000) + "false"),
		"a growing list":        `escape(size(body.list.map(x, x)))`,
		"long keys":             rebound("body.s", "a + a", 5, looped(`body[?a].hasValue()`)),
		"a slow match":          looped(`body.s.matches("(a?){60}b")`),
		"one long match":        rebound("body.s", "a + a", 5, `a.matches("(a?){60}b") ? "a" : "b"`),
		"a computed pattern":    looped(`"".matches(r"(?i)[B-\x{1e942}]" + string(i))`),
		"a pattern of folds":    looped(`"".matches(body.folds)`),
		"a pattern of repeats":  looped(`"".matches(body.repeats)`),
		"long numbers":          rebound("dyn(1e308)", "dyn([a, a])", 19, `"%s".format([a])`),
		"a format that fails":   rebound("dyn(1)", "dyn([a, a])", 16, looped(`"%s%d".format([a, body.s]) == ""`)),
	} {
		t.Run(name, func(t *testing.T) {
			program := compile(t, source)
			var err error
			promptly(t, func() { _, err = parser.Parse(request(body), program) })
			wantFault(t, err, fault.ValidationFailed, "cost limit")
		})
	}
}

func TestLimitsLeaveOrdinaryTemplatesAlone(t *testing.T) {
	body := `{"n":3,"name":"Größe-12","pattern":"^G","none":null,"tags":{"env":"prod"},"at":"2027-01-02T06:00:00Z",` +
		`"items":[` + strings.Repeat(`{"host":"db-1.example.com","level":"error","tags":["a"]},`, 4999) + `{"host":"web","level":"info","tags":[]}]}`
	for source, want := range map[string]string{
		`cel.bind(x, body.?n, string(x.value()))`:                                                         "3",
		`string(body.?missing.or(body.?n).orValue(""))`:                                                   "3",
		`cel.bind(tags, body.?labels.orValue({}), tags[?"env"].orValue("none"))`:                          "none",
		`cel.bind(list, body.?missing.orValue([]), (list + ["a"] + []).join())`:                           "a",
		`body.?tags["env"].orValue("") + body.?missing["env"].name.orValue("!")`:                          "prod!",
		`body.?n.optMap(x, x + 1).optFlatMap(x, optional.of(string(x))).value()`:                          "4",
		`has(body.items[0].host) && !has(body.items[body.n].port) ? "a" : "b"`:                            "a",
		`{"prod": {"icons": ["a", "b"]}}[body.tags.env].icons[body.n - 2]`:                                "b",
		`{body.tags.env: "a"}.prod + headers[?"x-missing"].orValue("b")`:                                  "ab",
		`{"content_md": "a", ?"title": body.?missing}`:                                                    "a",
		`[?body.?missing, ?body.?name].join() + escape(type(body.n) == int)`:                              "Größe-12true",
		`escape(body.none == null && body.tags != {} && body.items != [])`:                                "true",
		`escape(body.name.matches(r"(?i)^[a-z\x{c0}-\x{17f}]+-[0-9]+$|a-b-c-d-e-f"))`:                     "true",
		`escape(matches(body.name, body.pattern))`:                                                        "true",
		`escape(timestamp(body.at).getHours("+01:00")) + "%.1f".format([2.5])`:                            "72.5",
		`body.items.filter(i, i.tags == []).map(i, i.host).join()`:                                        "web",
		`body.items.filter(i, !i.host.matches(r"^db-\d+\.example\.com$")).map(i, i.host).join()`:          "web",
		`escape(body.items.filter(i, i.level in ["error", "fatal"]).map(i, "- " + code(i.host)).size())`:  "4999",
		`[body.items[0]]` + strings.Repeat(`.map(i, {"host": i.host})`, 20) + `.map(i, i.host).join(",")`: "db-1.example.com",
	} {
		if m, err := parser.Parse(request(body), compile(t, source)); err != nil || m.Content != want {
			t.Errorf("%s: got %q and %v, want %q", source, m.Content, err, want)
		}
	}
}
