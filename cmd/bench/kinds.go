package main

import (
	"fmt"

	"example.com/bothy/server/base/ids"
)

// kind is a kind of post.
type kind struct {
	name  string
	write func(*input, *request)
	// through picks the webhooks to post to. The default is the plain one.
	through func(*node) []hook
	// noGoal is set for what is not a small post through a webhook.
	noGoal bool
}

func (k kind) hooks(n *node) []hook {
	if k.through == nil {
		return []hook{n.plain}
	}
	return k.through(n)
}

func native(size int) func(*input, *request) {
	return func(in *input, r *request) { r.printf(`{"content_md":"%s"}`, in.text(size)) }
}

func typed(in *input, r *request) {
	r.text = in.text(smallBytes)
	r.printf(`{"content_md":"%s"}`, r.text)
}

func text(size int) func(*input, *request) {
	return func(in *input, r *request) { r.printf("%s", in.text(size)) }
}

func slack(size int) func(*input, *request) {
	return func(in *input, r *request) {
		r.printf(`{"text":"*%s* <https://ci.example.com/1|%s>","attachments":[{"title":"%s","text":"%s"}]}`, in.text(20), in.text(20), in.text(40), in.text(size-110))
	}
}

func nativeWith(member string, value func(*input) string) func(*input, *request) {
	return func(in *input, r *request) {
		r.printf(`{"content_md":"%s","%s":"%s"}`, in.text(smallBytes), member, value(in))
	}
}

// alerts writes a notification of count alerts, in one of a thousand groups. Its hosts vary, so that each
// is a change of its group's state.
func alerts(version string, count int) func(*input, *request) {
	return func(in *input, r *request) {
		group := in.IntN(1000)
		r.printf(`{"version":"%s","receiver":"ops","status":"firing","groupKey":"{}:{alertname=\"Alert%[2]d\"}",`+
			`"commonLabels":{"alertname":"Alert%[2]d"},"externalURL":"https://alerts.example.com","alerts":[`, version, group)
		for i := range count {
			r.printf(`{"status":"firing","labels":{"alertname":"Alert%d","severity":"page","instance":"db%d.example.com"},`+
				`"annotations":{"summary":"%s"},"startsAt":"2030-01-31T09:00:00Z","generatorURL":"https://prometheus.example.com/graph"},`,
				group, i+count*in.IntN(1000), in.text(150))
		}
		r.body = append(r.body[:len(r.body)-1], "]}"...)
	}
}

// issue writes the event of a new issue, the way GitHub and Gitea do.
func issue(forge string) func(*input, *request) {
	return func(in *input, r *request) {
		r.headers = []header{{"x-" + forge + "-event", "issues"}, {"x-" + forge + "-delivery", ids.New().String()}}
		r.printf(`{"action":"opened","issue":{"number":%d,"title":"%s","body":"%s","html_url":"https://git.example.com/ops/site/issues/1"},`+
			`"repository":{"full_name":"ops/site","html_url":"https://git.example.com/ops/site"},"sender":{"login":"alex"}}`,
			1+in.IntN(9999), in.text(60), in.text(200))
	}
}

var plain = kind{name: "native", write: native(smallBytes)}

var kinds = []kind{
	{name: "native with client_msg_id", write: nativeWith("client_msg_id", func(*input) string { return ids.New().String() })},
	{name: "native with title", write: nativeWith("title", func(in *input) string { return string(in.text(40)) })},
	{name: "native with key, of 1000", write: nativeWith("key", func(in *input) string { return fmt.Sprint(in.IntN(1000)) })},
	{name: "native, 1000 webhooks", write: plain.write, through: func(n *node) []hook { return n.many }},
	{name: "native with expect_every", write: plain.write, through: func(n *node) []hook { return []hook{n.expected} }},
	{name: "alertmanager", write: alerts("4", 1)},
	{name: "alertmanager, grouped", write: alerts("4", 1), through: func(n *node) []hook { return []hook{n.grouping} }},
	{name: "grafana", write: alerts("1", 1)},
	{name: "slack", write: slack(smallBytes)},
	{name: "discord", write: func(in *input, r *request) {
		r.printf(`{"content":"%s","embeds":[{"title":"%s","description":"%s"}]}`, in.text(60), in.text(40), in.text(200))
	}},
	{name: "github", write: issue("github")},
	{name: "gitea", write: issue("gitea")},
	{name: "gitlab", write: func(in *input, r *request) {
		r.headers = []header{{"x-gitlab-event", "Issue Hook"}, {"idempotency-key", ids.New().String()}}
		r.printf(`{"object_kind":"issue","user":{"username":"alex"},"project":{"path_with_namespace":"ops/site"},"object_attributes":`+
			`{"action":"open","iid":%d,"title":"%s","description":"%s","url":"https://git.example.com/ops/site/-/issues/1"}}`,
			1+in.IntN(9999), in.text(60), in.text(200))
	}},
	{name: "text", write: text(smallBytes)},
	{name: "template", through: func(n *node) []hook { return []hook{n.templated} }, write: func(in *input, r *request) {
		r.printf(`{"check":"%s","note":"%s"}`, in.text(40), in.text(260))
	}},
	{name: "a user's message", write: typed, noGoal: true, through: func(n *node) []hook { return []hook{{token: n.token, thread: n.alerts.GetMainThreadId()}} }},
	{name: "text, 60 KB", write: text(largeBytes), noGoal: true},
	{name: "slack, 60 KB", write: slack(largeBytes), noGoal: true},
	{name: "native, 60 KB", write: native(largeBytes), noGoal: true},
	{name: "alertmanager, 60 KB", write: alerts("4", 160), noGoal: true},
}
