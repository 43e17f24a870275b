package format_test

import (
	"net/url"
	"strings"
	"testing"
)

type forgeCase struct{ event, members, want string }

// checkEvents expects the sentence after the name of the repository, with "U" for its URL. An empty
// one stands for an event that is not shown.
func checkEvents(t *testing.T, header, common string, cases []forgeCase) {
	t.Helper()
	expand := strings.NewReplacer(`"U`, `"https://git.example.com/o/r`, "(U", "(https://git.example.com/o/r")
	for _, c := range cases {
		body, want := expand.Replace(`{`+common+`,`+c.members+`}`), ""
		if c.want != "" {
			want = "**o/r**: " + expand.Replace(c.want)
		}
		for _, body := range []string{body, "payload=" + url.QueryEscape(body)} {
			if m := parse(t, body, header, c.event); m.Content != want || (m.Ignored == "") == (want == "") {
				t.Errorf("%s %s\n got %q, ignored: %q\nwant %q", c.event, c.members, m.Content, m.Ignored, want)
			}
		}
	}
}

const (
	hubCommon = `"repository":{"full_name":"o/r","html_url":"U"},"sender":{"login":"alex"}`
	hubPull   = `"pull_request":{"number":2,"title":"T","html_url":"U/2"}`
)

func TestGitHubEvents(t *testing.T) {
	commits := strings.Repeat(`{"id":"0123456789","message":"Fix\n\nWhy"},`, 6) + "{}"
	checkEvents(t, "X-GitHub-Event", hubCommon, []forgeCase{
		{"push", `"ref":"refs/heads/a/b","deleted":true,"head_commit":null`, "alex deleted branch **a/b**"},
		{"push", `"ref":"refs/tags/v1#2","created":true,"commits":[]`, "alex pushed tag [v1#2](U/tree/v1%232)"},
		{"push", `"ref":"refs/heads/a","created":true,"commits":[]`, "alex created branch [a](U/tree/a)"},
		{"push", `"ref":"refs/heads/a","forced":true,"compare":"U/c"`, "alex force-pushed to [a](U/c)"},
		{"push", `"ref":"refs/heads/a","compare":"U/c","commits":[` + commits + `]`,
			"alex pushed [7 commits](U/c) to **a**\n\n" + strings.Repeat("- 0123456 Fix\n", 5) + "- and 2 more"},
		{"create", `"ref":"v1","ref_type":"tag"`, "alex created tag [v1](U/tree/v1)"},
		{"delete", `"ref":"a","ref_type":"branch"`, "alex deleted branch **a**"},
		{"pull_request", `"action":"closed",` + hubPull, "alex closed pull request [#2 T](U/2)"},
		{"pull_request", `"action":"ready_for_review",` + hubPull, "alex marked pull request [#2 T](U/2) ready for review"},
		{"pull_request", `"action":"review_requested","requested_reviewer":{"login":"sam"},` + hubPull, "alex asked sam for a review of pull request [#2 T](U/2)"},
		{"pull_request", `"action":"labeled",` + hubPull, ""},
		{"pull_request_review", `"action":"submitted","review":{"state":"approved","body":null,"html_url":"U/r"},` + hubPull, "alex approved pull request [#2 T](U/r)"},
		{"pull_request_review", `"action":"submitted","review":{"state":"commented"},` + hubPull, ""},
		{"issue_comment", `"action":"created","issue":{"number":2,"title":"T","pull_request":{}},"comment":{"body":"![a](b)\r\nc","html_url":"U/c"}`,
			"alex commented on pull request [#2 T](U/c)\n\n> !\\[a\\](b)\n> c"},
		{"issue_comment", `"action":"deleted","issue":{},"comment":{"body":"gone"}`, ""},
		{"commit_comment", `"action":"created","comment":{"commit_id":"0123456789","body":"b","html_url":"U/c"}`, "alex commented on commit [0123456](U/c)\n\n> b"},
		{"discussion", `"action":"created","discussion":{"number":3,"title":"T","html_url":"U/3"}`, "alex opened discussion [#3 T](U/3)"},
		{"release", `"action":"published","release":{"tag_name":"v2","name":"Fern","prerelease":true,"html_url":"U/v"}`, "alex published pre-release [v2 Fern](U/v)"},
		{"release", `"action":"released","release":{"tag_name":"v2"}`, ""},
		{"workflow_run", `"action":"requested","workflow_run":{"conclusion":"failure"}`, ""},
		{"workflow_job", `"action":"completed","workflow_job":{"workflow_name":"CI","name":"unit","conclusion":"timed_out","html_url":"U/j"}`,
			"job [CI / unit](U/j) **timed out**, started by alex"},
		{"check_run", `"action":"completed","check_run":{"name":"lint","conclusion":"success","html_url":"U/k","check_suite":{"head_branch":"a"}}`,
			"check [lint](U/k) **passed** on a, started by alex"},
		{"check_suite", `"action":"completed","check_suite":{"app":{"name":"CI"},"conclusion":"failure","head_sha":"01"}`,
			"checks of [CI](U/commit/01/checks) **failed**, started by alex"},
		{"status", `"state":"pending"`, ""},
		{"status", `"state":"error","context":"ci","sha":"0123456789","target_url":"U/s"`, "check [ci](U/s) **failed** on 0123456, started by alex"},
		{"deployment_status", `"deployment_status":{"state":"success"},"deployment":{"environment":"prod","ref":"a"}`, "deployment to prod **passed** on a, started by alex"},
		{"future_thing", `"content":{"id":1}`, ""},
	})
}

func TestGiteaEvents(t *testing.T) {
	checkEvents(t, "X-Gitea-Event", hubCommon, []forgeCase{
		{"push", `"ref":"refs/tags/v1","after":"0000000","commits":null`, "alex deleted tag **v1**"},
		{"push", `"ref":"refs/heads/a","total_commits":9,"compare_url":"U/c","commits":[{"id":"01","message":"m"}]`, "alex pushed [9 commits](U/c) to **a**\n\n- 01 m\n- and 8 more"},
		{"issue_comment", `"action":"created","is_pull":false,"issue":{"number":1,"title":"T","pull_request":null},"comment":{"body":"b","html_url":"U/c"}`,
			"alex commented on issue [#1 T](U/c)\n\n> b"},
		{"pull_request_rejected", `"action":"reviewed","review":{"content":"no"},` + hubPull, "alex requested changes to pull request [#2 T](U/2)\n\n> no"},
		{"pull_request", `"action":"synchronized",` + hubPull, ""},
		{"action_run_failure", `"run":{"workflow_id":"ci.yml","index_in_repo":4,"status":"failure","html_url":"U/4"}`, "workflow [ci.yml #4](U/4) **failed**"},
	})
}

func TestGitLabEvents(t *testing.T) {
	const on = `"noteable_type":` //nolint:misspell // GitLab's spelling
	attributes := func(kind, members string) string {
		return `"object_kind":"` + kind + `","object_attributes":{"iid":2,"title":"T","url":"U/2",` + members + `}`
	}
	checkEvents(t, "X-Gitlab-Event", `"project":{"path_with_namespace":"o/r","web_url":"U"},"user":{"username":"alex"}`, []forgeCase{
		{"Tag Push Hook", `"object_kind":"tag_push","ref":"refs/tags/v1","before":"000","after":"abc"`, "alex pushed tag [v1](U/-/tree/v1)"},
		{"Push Hook", `"object_kind":"push","ref":"refs/heads/a","before":"abc","after":"000"`, "alex deleted branch **a**"},
		{"System Hook", `"event_name":"push","ref":"refs/heads/a","before":"ab","after":"cd","total_commits_count":2`, "alex pushed [2 commits](U/-/compare/ab...cd) to **a**"},
		{"Merge Request Hook", attributes("merge_request", `"action":"merge"`), "alex merged merge request [!2 T](U/2)"},
		{"Merge Request Hook", attributes("merge_request", `"action":"update","state":"opened"`), ""},
		{"Merge Request Hook", attributes("merge_request", `"action":"update"`) + `,"changes":{"draft":{"previous":true,"current":false}}`,
			"alex marked merge request [!2 T](U/2) ready for review"},
		{"Issue Hook", attributes("issue", `"state":"opened"`), "alex opened issue [#2 T](U/2)"},
		{"Note Hook", attributes("note", on+`"Issue","note":"b"`) + `,"issue":{"iid":1,"title":"I"}`, "alex commented on issue [#1 I](U/2)\n\n> b"},
		{"Note Hook", attributes("note", on+`"Snippet","note":"b"`) + `,"snippet":{"title":"S"}`, "alex commented on [snippet S](U/2)\n\n> b"},
		{"Note Hook", attributes("note", `"system":true`), ""},
		{"Release Hook", `"object_kind":"release","action":"create","tag":"v1","name":"v1 Fern","url":"U/v"`, "release [v1 Fern](U/v) was published"},
		{"Pipeline Hook", attributes("pipeline", `"status":"running"`), ""},
		{"Job Hook", `"object_kind":"build","build_id":7,"build_name":"unit","build_status":"canceled","ref":"a"`, "job [unit](U/-/jobs/7) **was canceled** on a, started by alex"},
		{"Wiki Page Hook", attributes("wiki_page", `"action":"create"`), ""},
	})
}
