package forge

import (
	"cmp"
	"strings"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
)

// GitHub reads the body of the event that X-GitHub-Event names.
func GitHub(event string, body loose.Value) Event { return hub{body, "/tree/"}.read(event) }

// Gitea reads an event of Gitea, Forgejo or Gogs, whose bodies follow GitHub's.
func Gitea(event string, body loose.Value) Event { return hub{body, "/src/"}.read(event) }

type hub struct {
	loose.Value
	// treePath leads from the page of a repository to that of a ref.
	treePath string
}

func (h hub) read(event string) Event {
	e := h.event(event)
	e.place = name(h.Text("repository", "full_name"), h.Text("run", "repository", "full_name"), h.Text("organization", "login"))
	return e
}

func (h hub) event(event string) Event {
	switch event {
	case "ping":
		return say(h.actor(), "connected a webhook to", markdown.Link("GitHub", h.Text("repository", "html_url")))
	case "push":
		return push{
			body: h.Value, actor: h.actor(), total: h.Int("total_commits"),
			compareURL: cmp.Or(h.Text("compare"), h.Text("compare_url")), treeURL: h.treeURL(),
		}.event()
	case "create":
		return say(h.actor(), "created", name(h.Text("ref_type")), refLink(h.shortRef(), h.treeURL()))
	case "delete":
		return say(h.actor(), "deleted", name(h.Text("ref_type")), markdown.Bold(name(h.shortRef())))
	case "issues", "pull_request", "discussion":
		return h.change()
	case "issue_comment", "commit_comment", "discussion_comment", "pull_request_review_comment",
		"pull_request_review", "pull_request_comment", "pull_request_approved", "pull_request_rejected",
		"pull_request_review_approved", "pull_request_review_rejected":
		return h.remark(event)
	case "release":
		return h.release()
	}
	return h.run(event)
}

func (h hub) actor() string {
	return person(login(h.Get("sender")), login(h.Get("pusher")), h.Text("pusher", "name"))
}

func login(user loose.Value) string { return cmp.Or(user.Text("login"), user.Text("username")) }

func (h hub) treeURL() string { return below(h.Text("repository", "html_url"), h.treePath) }

func (h hub) shortRef() string {
	return strings.TrimPrefix(strings.TrimPrefix(h.Text("ref"), "refs/heads/"), "refs/tags/")
}

// subject names the issue, pull request, discussion or commit, linked to url or else to its own page.
func (h hub) subject(url string) string {
	kind, item := "issue", h.Get("issue")
	switch {
	case h.Get("pull_request").Present(), item.Get("pull_request").Present(), h.True("is_pull"):
		kind, item = "pull request", h.Get("pull_request").Or(item)
	case h.Get("discussion").Present():
		kind, item = "discussion", h.Get("discussion")
	case !item.Present():
		return markdown.Join(" ", "commit", markdown.Link(name(abbreviated(h.Text("comment", "commit_id"))), url))
	}
	return markdown.Join(" ", kind, numbered("#", cmp.Or(item.Text("number"), h.Text("number")), item.Text("title"), cmp.Or(url, item.Text("html_url"))))
}

func (h hub) change() Event {
	pull := h.Get("pull_request")
	refs := branches(pull.Text("head", "ref"), pull.Text("base", "ref"))
	switch action := h.Text("action"); {
	case action == "closed" && pull.True("merged"):
		return say(h.actor(), "merged", h.subject(""), refs)
	case action == "opened" && pull.True("draft"):
		return say(h.actor(), "opened draft", h.subject(""), refs)
	case action == "opened", action == "created":
		return say(h.actor(), "opened", h.subject(""), refs)
	case action == "closed", action == "reopened":
		return say(h.actor(), action, h.subject(""))
	case action == "ready_for_review":
		return say(h.actor(), "marked", h.subject(""), "ready for review")
	case action == "review_requested":
		return say(h.actor(), "asked", name(login(h.Get("requested_reviewer")), h.Text("requested_team", "name")), "for a review of", h.subject(""))
	}
	return Event{}
}

// remark is a comment or a review. Gitea gives the verdict in the name of the event.
func (h hub) remark(event string) Event {
	if action := h.Text("action"); action != "created" && action != "submitted" && action != "reviewed" {
		return Event{}
	}
	remark := h.Get("comment").Or(h.Get("review"))
	text, verb := cmp.Or(remark.Text("body"), remark.Text("content")), "commented on"
	switch state := strings.ToLower(remark.Text("state")); {
	case state == "approved", strings.HasSuffix(event, "_approved"):
		verb = "approved"
	case state == "changes_requested", strings.HasSuffix(event, "_rejected"):
		verb = "requested changes to"
	case text == "" && event == "pull_request_review": // its comments arrive as events of their own
		return Event{}
	}
	return say(h.actor(), verb, h.subject(remark.Text("html_url"))).with(excerpt(text))
}

// release shows one of the three events that GitHub sends for a new release.
func (h hub) release() Event {
	release, kind := h.Get("release"), "release"
	if !h.Get("action").Is("published") || release.True("draft") {
		return Event{}
	}
	if release.True("prerelease") {
		kind = "pre-release"
	}
	return say(h.actor(), "published", kind, releaseLink(release.Text("tag_name"), release.Text("name"), release.Text("html_url")))
}

func releaseLink(tag, title, url string) string {
	// Searching one long text for another can take quadratic time.
	tag, title = markdown.Clip(tag, maxNameChars), markdown.Clip(title, maxNameChars)
	switch {
	case strings.Contains(title, tag):
		tag = title
	case !strings.Contains(tag, title):
		tag += " " + title
	}
	return markdown.Link(name(tag), url)
}

func (h hub) run(event string) Event {
	r, sender := h.Get(event), name(login(h.Get("sender")))
	conclusion := r.Text("conclusion")
	if !h.Get("action").Is("completed") { // a run that is started again still has its old conclusion
		conclusion = ""
	}
	switch event {
	case "workflow_run":
		title := markdown.Join(" #", cmp.Or(r.Text("name"), h.Text("workflow", "name"), r.Text("path")), r.Text("run_number"))
		actor := cmp.Or(name(login(r.Get("triggering_actor")), login(r.Get("actor"))), sender)
		return run("workflow", markdown.Link(name(title), r.Text("html_url")), conclusion, r.Text("head_branch"), actor).
			with(excerpt(r.Text("display_title")))
	case "workflow_job":
		title := markdown.Join(" / ", r.Text("workflow_name"), r.Text("name"))
		return run("job", markdown.Link(name(title), r.Text("html_url")), conclusion, r.Text("head_branch"), sender)
	case "check_run":
		link := markdown.Link(name(r.Text("name")), cmp.Or(r.Text("html_url"), r.Text("details_url")))
		return run("check", link, conclusion, r.Text("check_suite", "head_branch"), sender).with(excerpt(r.Text("output", "title")))
	case "check_suite":
		link := markdown.Link(name(r.Text("app", "name")), below(h.Text("repository", "html_url"), "/commit/"+r.Text("head_sha")+"/checks"))
		return run("checks of", link, conclusion, r.Text("head_branch"), sender)
	case "status":
		link := markdown.Link(name(h.Text("context")), cmp.Or(h.Text("target_url"), h.Text("commit", "html_url")))
		return run("check", link, h.Text("state"), abbreviated(h.Text("sha")), sender).with(excerpt(h.Text("description")))
	case "deployment_status":
		link := markdown.Link(name(h.Text("deployment", "environment")), cmp.Or(r.Text("log_url"), r.Text("target_url")))
		return run("deployment to", link, r.Text("state"), h.Text("deployment", "ref"), sender)
	case "action_run_success", "action_run_failure", "action_run_recover": // Forgejo
		r = h.Get("run")
		link := markdown.Link(name(markdown.Join(" #", r.Text("workflow_id"), r.Text("index_in_repo"))), r.Text("html_url"))
		return run("workflow", link, r.Text("status"), r.Text("prettyref"), name(login(r.Get("trigger_user")))).with(excerpt(r.Text("title")))
	}
	return Event{}
}
