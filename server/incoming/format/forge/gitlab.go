package forge

import (
	"cmp"
	"strings"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
)

// GitLab reads an event. It goes by the body, because system hooks send every kind under one header.
func GitLab(_ string, body loose.Value) Event {
	l := lab{
		Value:      body,
		attributes: body.Get("object_attributes"),
		projectURL: cmp.Or(body.Text("project", "web_url"), body.Text("repository", "homepage")),
		user:       name(body.Text("user", "username"), body.Text("user_username"), body.Text("user", "name"), body.Text("user_name")),
	}
	e := l.event()
	e.place = name(body.Text("project", "path_with_namespace"), body.Text("project_name"), body.Text("repository", "name"))
	return e
}

type lab struct {
	loose.Value
	attributes       loose.Value
	projectURL, user string
}

func (l lab) actor() string { return cmp.Or(l.user, person()) }

func (l lab) event() Event {
	a := l.attributes
	switch cmp.Or(l.Text("object_kind"), l.Text("event_name")) {
	case "push", "tag_push":
		compare := below(l.projectURL, "/-/compare/"+l.Text("before")+"..."+l.Text("after"))
		if isNoCommit(l.Text("before")) {
			compare = below(l.projectURL, "/-/commits/"+l.Text("after"))
		}
		return push{
			body: l.Value, actor: l.actor(), total: l.Int("total_commits_count"),
			compareURL: compare, treeURL: below(l.projectURL, "/-/tree/"),
		}.event()
	case "merge_request":
		return l.change(mergeRequest(a, a.Text("url")))
	case "issue", "work_item":
		return l.change(issue(a, a.Text("url")))
	case "note":
		return l.note()
	case "release":
		if l.Get("action").Is("create") { // names no user
			return say("release", releaseLink(l.Text("tag"), l.Text("name"), l.Text("url")), "was published")
		}
	case "pipeline":
		url := cmp.Or(a.Text("url"), below(l.projectURL, "/-/pipelines/"+a.Text("id")))
		return run("pipeline", numbered("#", a.Text("id"), a.Text("name"), url), a.Text("status"), a.Text("ref"), l.user).
			with(markdown.Join("\n\n", excerpt(l.Text("commit", "title")), failedJobs(l.Get("builds"))))
	case "build":
		link := markdown.Link(name(l.Text("build_name")), below(l.projectURL, "/-/jobs/"+l.Text("build_id")))
		return run("job", link, l.Text("build_status"), l.Text("ref"), l.user)
	case "deployment":
		return run("deployment to", markdown.Link(name(l.Text("environment")), l.Text("deployable_url")), l.Text("status"), l.Text("ref"), l.user)
	}
	return Event{}
}

func mergeRequest(item loose.Value, url string) string {
	return markdown.Join(" ", "merge request", numbered("!", item.Text("iid"), item.Text("title"), url))
}

func issue(item loose.Value, url string) string {
	return markdown.Join(" ", "issue", numbered("#", item.Text("iid"), item.Text("title"), url))
}

// labVerbs holds the actions that are shown, and the states, which are all that a test delivery has.
var labVerbs = map[string]string{
	"open": "opened", "close": "closed", "reopen": "reopened", "merge": "merged",
	"approved": "approved", "approval": "approved", "unapproved": "withdrew approval of", "unapproval": "withdrew approval of",
	"opened": "opened", "closed": "closed", "merged": "merged",
}

func (l lab) change(subject string) Event {
	a := l.attributes
	switch verb := labVerbs[cmp.Or(a.Text("action"), a.Text("state"))]; {
	case verb == "opened", verb == "merged":
		return say(l.actor(), verb, subject, branches(a.Text("source_branch"), a.Text("target_branch")))
	case verb != "":
		return say(l.actor(), verb, subject)
	case l.True("changes", "draft", "previous") && !l.True("changes", "draft", "current"):
		return say(l.actor(), "marked", subject, "ready for review")
	}
	return Event{}
}

func (l lab) note() Event {
	a := l.attributes
	if a.True("system") || a.Get("action").Is("update") {
		return Event{}
	}
	var subject string
	kind := a.Text("noteable_type") //nolint:misspell // GitLab's spelling
	switch url := a.Text("url"); kind {
	case "MergeRequest":
		subject = mergeRequest(l.Get("merge_request"), url)
	case "Issue":
		subject = issue(l.Get("issue"), url)
	case "Commit":
		subject = "commit " + markdown.Link(name(abbreviated(l.Text("commit", "id"))), url)
	default:
		subject = markdown.Link(name(markdown.Join(" ", strings.ToLower(kind), l.Text("snippet", "title"))), url)
	}
	return say(l.actor(), "commented on", subject).with(excerpt(a.Text("note")))
}

func failedJobs(builds loose.Value) string {
	var jobs []string
	for job := range builds.Items() {
		if !job.Get("status").Is("failed") || job.True("allow_failure") {
			continue
		}
		if len(jobs) == maxListed {
			jobs = append(jobs, markdown.Ellipsis)
			break
		}
		jobs = append(jobs, name(job.Text("name")))
	}
	return markdown.Prefixed("Failed: ", markdown.Join(", ", jobs...))
}
