//go:build extended

package incoming_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/bothy/server/servertest"
)

// These tests run the real senders, and fail where one is not installed. Debian has them as
// prometheus-alertmanager, apprise, curl and jq.

// command returns a program that knows no proxy and no settings of the user.
func command(t *testing.T, dir, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	return cmd
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", cmd.Args[0], err, output)
	}
	return string(output)
}

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// startAlertmanager runs one without clustering on loopback, and returns its URL and a reader of its log.
func startAlertmanager(t *testing.T, dir string) (url string, log func() string) {
	t.Helper()
	output, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	program := "prometheus-alertmanager"
	if _, err := exec.LookPath(program); err != nil {
		program = "alertmanager" // Its name outside of Debian.
	}
	cmd := command(t, dir, program, "--config.file=alertmanager.yml", "--storage.path=.", "--cluster.listen-address=",
		"--web.listen-address=127.0.0.1:0", "--web.external-url=https://alertmanager.example.com")
	cmd.Stderr = output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	log = func() string { return read(t, output.Name()) }
	t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test has killed it.
		if t.Failed() {
			t.Log(log())
		}
	})
	listening := regexp.MustCompile(`address=(127\.0\.0\.1:\d+)\s`)
	servertest.Eventually(t, "Alertmanager to listen", func() bool { return listening.MatchString(log()) })
	return "http://" + listening.FindStringSubmatch(log())[1], log
}

func TestAlertmanager(t *testing.T) {
	w, dir := start(t), t.TempDir()
	channels := map[string]servertest.Channel{}
	hook := func(name string, settings J) servertest.Hook {
		channels[name] = w.Channel(name, "text")
		return w.Hook(channels[name], settings)
	}
	bearer := hook("bearer", J{"group_alerts": true})
	write(t, dir, "token", bearer.Token()+"\n")
	write(t, dir, "alertmanager.yml", fmt.Sprintf(`
route: {receiver: bothy, group_by: [alertname], group_wait: 0s, group_interval: 1s}
receivers:
  - name: bothy
    webhook_configs:
      - {url: %q, send_resolved: true}
      - {url: %q, send_resolved: true, http_config: {authorization: {credentials_file: token}}}
    slack_configs:
      - {api_url: %q, send_resolved: true}
    discord_configs:
      - {webhook_url: %q, send_resolved: true}
`, urlOn(w.Addrs.InternalHTTP, hook("path", nil)), bearer.BearerURL(), hook("slack", nil).URL, hook("discord", nil).URL))
	url, log := startAlertmanager(t, dir)

	began := time.Now().Add(-time.Minute)
	for _, step := range []struct {
		state  string
		endsAt time.Time
	}{{"FIRING", began.Add(time.Hour)}, {"RESOLVED", began.Add(time.Second)}} {
		alert := J{"labels": J{"alertname": "DiskFull", "severity": "critical"}, "annotations": J{"summary": "Disk is full"}, "startsAt": began, "endsAt": step.endsAt}
		run(t, command(t, dir, "curl", "--fail-with-body", "--json", jsonOf(t, []J{alert}), url+"/api/v2/alerts"))
		for name, channel := range channels {
			servertest.Eventually(t, step.state+" through "+name, func() bool { return strings.Contains(w.newest(channel.Thread), step.state) })
		}
	}

	layout := func(state string) string {
		return "**" + strings.ToUpper(state) + "** DiskFull (1 alert)\n\n- **" + state + "** DiskFull, severity critical: Disk is full\n\nAlertmanager: <https://alertmanager.example.com>"
	}
	w.wantTexts(channels["path"].Thread, layout("firing"), layout("resolved"))
	w.wantTexts(channels["bearer"].Thread, layout("resolved"))
	for _, name := range []string{"slack", "discord"} {
		texts := w.texts(channels[name].Thread)
		equal(t, "the messages through "+name, len(texts), 2)
		contains(t, texts[0], "FIRING", "DiskFull")
	}
	if strings.Contains(log(), "Notify") {
		t.Error("Alertmanager did not like an answer")
	}
}

func TestApprise(t *testing.T) {
	w, dir := start(t), t.TempDir()
	thread := w.Alerts().Thread
	plain, templated := w.Hook(w.Alerts(), nil), w.Hook(w.Alerts(), J{"template": read(t, templates+"apprise-1.9.9-json.cel")})
	for url, want := range map[string]string{
		strings.Replace(templated.URL, "http://", "json://", 1):              "**Backup finished**\n12 GB in 4 min",
		"mmost://" + w.Addrs.HTTP + "/" + plain.ID + "%252F" + plain.Token(): "Backup finished\n12 GB in 4 min",
	} {
		run(t, command(t, dir, "apprise", "-v", "-t", "Backup finished", "-b", "12 GB in 4 min", url))
		equal(t, "the message", w.newest(thread), want)
	}
}

// runManual runs the curl commands of a page, with this node in the place of bothy.example.com.
func runManual(t *testing.T, w world, page string, c servertest.Channel, h servertest.Hook) (output string) {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "backup.log", "copied 3 files\nall good\n")
	write(t, dir, "shop.cel", `"**" + escape(body.service) + "** is " + escape(body.state)`)
	write(t, dir, "sample.json", `{"service": "shop", "state": "down"}`)
	script := `curl() { command curl --silent --show-error --fail-with-body "$@"; }` + "\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/"+page), -1) {
		if regexp.MustCompile(`\bcurl `).MatchString(block[1]) {
			script += strings.ReplaceAll(block[1], "https://bothy.example.com", w.PublicURL)
		}
	}
	cmd := command(t, dir, "bash", "-euo", "pipefail", "-c", script)
	cmd.Env = append(cmd.Env, "URL="+h.URL, "WEBHOOK_ID="+h.ID, "CHANNEL_ID="+c.ID, "BOTHY_TOKEN="+w.Owner().Token)
	return run(t, cmd)
}

func TestCommandsOfTheManual(t *testing.T) {
	w := start(t)
	channel := w.Channel("senders", "text")
	hook := w.Hook(channel, nil)
	runManual(t, w, "senders.md", channel, hook)
	contains(t, strings.Join(w.texts(channel.Thread), "|"),
		"12 GB in 4 min|", "|copied 3 files\nall good|", "|Backup **done** on ", "|Deploy **finished**: [run 42](https://ci.example.com/runs/42)|", "All checks **passed**")

	contains(t, runManual(t, w, "templates.md", channel, hook), "**shop** is down")
	w.message(w.post(hook, J{"service": "shop", "state": "up"}).Want(http.StatusCreated)).Has("content_md", "**shop** is up")

	channel = w.Channel("manual", "text")
	runManual(t, w, "incoming-webhooks.md", channel, servertest.Hook{})
	w.wantTexts(channel.Thread, "Hello", "Hello again", "Backup done", "Deploy 42 is **done**")
}
