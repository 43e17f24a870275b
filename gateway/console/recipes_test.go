package console

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func manual(t *testing.T, page string) string {
	t.Helper()
	content, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestRecipesAreThoseOfTheManual(t *testing.T) {
	senders, templates := manual(t, "senders.md"), manual(t, "templates.md")
	var offered string
	for _, r := range recipes {
		offered += r.Name + " " + r.About + "\n"
		if r.ID != "json" && !strings.Contains(senders, r.Lines) {
			t.Errorf("%s: senders.md lacks these lines:\n%s", r.ID, r.Lines)
		}
		if r.Template != "" && !strings.Contains(templates, "```cel\n"+r.Template+"\n```") {
			t.Errorf("%s: templates.md lacks this template:\n%s", r.ID, r.Template)
		}
		for _, setting := range regexp.MustCompile(`"[^"]+"|Under \w+(, Webhooks)?|/etc/[\w/-]+`).FindAllString(r.Steps, -1) {
			if !strings.Contains(senders+templates, setting) {
				t.Errorf("%s: the manual does not say %s", r.ID, setting)
			}
		}
	}
	for _, heading := range regexp.MustCompile(`(?m)^## (\w+)`).FindAllStringSubmatch(senders, -1) {
		if sender := strings.TrimSuffix(heading[1], "s"); sender != "How" && !strings.Contains(offered, sender) {
			t.Errorf("senders.md has %s, and the console does not offer it", heading[1])
		}
	}
}

func TestRecipesLeaveNoPlaceholder(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		for _, r := range recipes {
			lines, err := r.For(scheme + "://chat.example.org:8080/api/v1/hooks/ID/EXAMPLE")
			filled := r.Lines == "" || strings.Contains(lines, "chat.example.org:8080/api/v1/hooks/ID") && strings.Contains(lines, "/EXAMPLE") != r.Bearer
			plaintext := regexp.MustCompile(`(http|json)://chat`).MatchString(lines)
			if err != nil || !filled || regexp.MustCompile(`\$URL|\{token|\{webhook_id`).MatchString(lines) || r.Lines != "" && plaintext != (scheme == "http") {
				t.Errorf("%s over %s: %v\n%s", r.ID, scheme, err, lines)
			}
		}
	}
}
