package cli_test

import (
	"strings"
	"testing"

	"example.com/bothy/server/servertest"
)

func TestArgumentsAndFlags(t *testing.T) {
	sh := atServer(t, servertest.Start(t))
	message := sh.json("id", "post", "alerts", "first")
	sh.has("content_md", "one, two three", "message", "edit", message, "one,", "two", "three")
	sh.has("#", "1", "message", "list", "alerts", "--before", " +2")
	sh.has("free_response", "true", "channel", "free-response", "alerts", "YES")
	sh.ok("token", "create", "ci", "--scope", "messages:read, messages:write", "--scope", "events:subscribe")
	sh.has("0.scopes.#", "3", "token", "list")

	sh.fails(2, "--before: Give a whole number from", "message", "list", "alerts", "--before", "9223372036854775808")
	sh.fails(2, "on|off: Give true or false", "instance", "maintenance", "perhaps")
	sh.fails(2, "--retention: This is not a duration", "channel", "update", "alerts", "--retention", "")
	sh.piping("{").fails(2, "standard input: This JSON does not fit", "app", "install", "-")
	sh.fails(2, "Only one of FILE and --template-file", "webhook", "preview", "Backup", "-", "--template-file", "-")
	sh.fails(2, "Usage: bothy app set-scopes APP SCOPE...", "app", "set-scopes", "pager")
	sh.fails(2, "Usage: bothy webhook create CHANNEL [NAME]", "webhook", "create", "alerts", "a", "b")

	if got := sh.ok("__complete", "grant", "create", "admin", ""); !strings.Contains(got, "read\nwrite\ntrigger\n") {
		t.Errorf("the levels that a shell is offered: %q", got)
	}
}
