// Package forge renders the events of GitHub, Gitea and GitLab as one sentence with one link: where,
// who, and what happened.
//
// A renderer reads only the members that it shows. So the hook URL in a ping and the variables of a
// pipeline cannot reach a message. Titles and comments are written by anyone who can open an issue,
// and therefore stay text.
package forge

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
)

const (
	maxNameChars    = 200
	maxExcerptChars = 500
	maxListed       = 5
	shortHashChars  = 7
)

// Event is something that happened in a repository. Its members are Markdown.
type Event struct {
	place, sentence, details string
}

// Shown reports whether the event is worth a message.
func (e Event) Shown() bool { return e.sentence != "" }

// Render gives the message in at most limit bytes.
func (e Event) Render(limit int) string {
	w := markdown.NewWriter(limit)
	w.Block(markdown.Join(": ", markdown.Bold(e.place), e.sentence))
	w.Block(e.details)
	return w.String()
}

// say makes an event of the words that are not empty.
func say(words ...string) Event { return Event{sentence: markdown.Join(" ", words...)} }

func (e Event) with(details string) Event {
	e.details = details
	return e
}

// name escapes the first of the candidates that is not empty.
func name(candidates ...string) string {
	return markdown.Escape(markdown.Clip(strings.TrimSpace(cmp.Or(candidates...)), maxNameChars))
}

func person(candidates ...string) string { return cmp.Or(name(candidates...), "Someone") }

func firstLine(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return name(line)
}

func excerpt(s string) string {
	return markdown.Quote(markdown.Text(markdown.Clip(strings.TrimSpace(s), maxExcerptChars)))
}

func abbreviated(hash string) string { return fmt.Sprintf("%.*s", shortHashChars, hash) }

// numbered links "#2 Add totals".
func numbered(sign, number, title, url string) string {
	return markdown.Link(name(markdown.Join(" ", markdown.Prefixed(sign, number), title)), url)
}

func branches(from, to string) string {
	if from == "" || to == "" {
		return ""
	}
	return "(" + name(from) + " into " + name(to) + ")"
}

// outcomes are the words for a run that has ended.
var outcomes = map[string]string{
	"success": "passed", "failure": "failed", "failed": "failed", "error": "failed",
	"startup_failure": "failed to start", "timed_out": "timed out", "action_required": "needs action",
	"cancelled": "was canceled", "canceled": "was canceled", "neutral": "finished", "stale": "went stale",
}

// run tells how a CI run ended. One that is still going or was skipped is not shown.
func run(kind, link, status, ref, actor string) Event {
	outcome, ended := outcomes[status]
	if !ended {
		return Event{}
	}
	return say(kind, link, markdown.Bold(outcome)+markdown.Prefixed(" on ", name(ref))+markdown.Prefixed(", started by ", actor))
}

// push is a change to a branch or tag. The three forges send it in nearly the same shape.
type push struct {
	body loose.Value
	// compareURL shows the commits; treeURL, followed by the name of the ref, shows its files.
	actor, compareURL, treeURL string
	total                      int
}

func isNoCommit(hash string) bool { return hash != "" && strings.Trim(hash, "0") == "" }

func (p push) event() Event {
	ref, isTag := strings.CutPrefix(p.body.Text("ref"), "refs/tags/")
	ref, kind := strings.TrimPrefix(ref, "refs/heads/"), "branch"
	if isTag {
		kind = "tag"
	}
	commits := p.body.Get("commits")
	total := max(p.total, commits.Len())
	created := p.body.True("created") || isNoCommit(p.body.Text("before"))
	verb := "pushed"
	if p.body.True("forced") {
		verb = "force-pushed"
	}
	switch {
	case ref == "":
		return Event{}
	case p.body.True("deleted") || isNoCommit(p.body.Text("after")):
		return say(p.actor, "deleted", kind, markdown.Bold(name(ref)))
	case isTag:
		return say(p.actor, verb, kind, refLink(ref, p.treeURL))
	case total == 0 && created:
		return say(p.actor, "created", kind, refLink(ref, p.treeURL))
	case total == 0:
		return say(p.actor, verb, "to", markdown.Link(name(ref), p.compareURL))
	}
	target := markdown.Bold(name(ref))
	if created {
		target = "new branch " + target
	}
	url := p.compareURL
	for commit := range commits.Items() {
		if total == 1 || url == "" {
			url = cmp.Or(commit.Text("url"), url)
		}
	}
	return say(p.actor, verb, markdown.Link(markdown.Count(total, "commit"), url), "to", target).with(commitList(commits, total))
}

// refPath escapes what a ref may hold and the path of a URL may not.
var refPath = strings.NewReplacer("%", "%25", "#", "%23", "?", "%3F")

func refLink(ref, treeURL string) string {
	if treeURL == "" {
		return name(ref)
	}
	return markdown.Link(name(ref), treeURL+refPath.Replace(ref))
}

func commitList(commits loose.Value, total int) string {
	var lines []string
	for commit := range commits.Items() {
		if len(lines) == maxListed {
			break
		}
		lines = append(lines, "- "+markdown.Join(" ", name(abbreviated(commit.Text("id"))), firstLine(commit.Text("message"))))
	}
	if more := total - len(lines); more > 0 && len(lines) > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// below gives the URL of a page under base, or nothing without a base.
func below(base, path string) string {
	if base == "" {
		return ""
	}
	return strings.TrimSuffix(base, "/") + path
}
