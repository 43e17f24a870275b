package console

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// recipe is the setup instructions for one kind of sender. A test keeps it equal to docs/senders.md and
// docs/templates.md, so it uses their placeholders.
type recipe struct {
	ID, Name, About string
	// Steps says where the URL or the lines go.
	Steps string
	Lines string
	// Bearer is set if the sender passes the token in a header instead of the URL.
	Bearer      bool
	GroupAlerts bool
	Template    string
}

const exampleAddress = "bothy.example.com/api/v1/hooks/{webhook_id}"

var recipes = []recipe{
	{
		ID: "alertmanager", Name: "Alertmanager", About: "Prometheus alerts", GroupAlerts: true, Bearer: true,
		Steps: "Save the token as /etc/alertmanager/bothy-token, add this receiver, route alerts to it and reload.",
		Lines: `receivers:
  - name: bothy
    webhook_configs:
      - url: https://` + exampleAddress + `
        send_resolved: true
        http_config:
          authorization:
            credentials_file: /etc/alertmanager/bothy-token`,
	},
	{
		ID: "grafana", Name: "Grafana", About: "Grafana alerts", GroupAlerts: true,
		Steps: `Under Alerting, add a contact point with the integration "Webhook" and this URL.`,
	},
	{
		ID: "script", Name: "Script", About: "curl, cron jobs, CI steps",
		Steps: "Plain text arrives as it was written. Try it now:",
		Lines: `curl -d 'Backup done: 12 GB in 4 min' "$URL"`,
	},
	{
		ID: "github", Name: "GitHub", About: "Pushes, pull requests, runs",
		Steps: "In the settings of a repository or organization, add a webhook with this URL as the payload URL. " +
			"Either content type works, and the secret stays empty.",
	},
	{
		ID: "gitlab", Name: "GitLab", About: "Merge requests, pipelines",
		Steps: "Under Settings, Webhooks, add this URL and choose the triggers. The secret token stays empty.",
	},
	{
		ID: "gitea", Name: "Gitea or Forgejo", About: "Pushes, issues, releases",
		Steps: `Under Settings, Webhooks, add one of the type "Gitea" or "Forgejo" with the target this URL and the method POST.`,
	},
	{
		ID: "slack", Name: "Slack format", About: "Also Mattermost, Rocket.Chat",
		Steps: "Put the URL where the tool asks for an incoming webhook of Slack, Mattermost or Rocket.Chat. To try it:",
		Lines: `curl --json '{"text": "Deploy *finished*: <https://ci.example.com/runs/42|run 42>"}' "$URL"`,
	},
	{
		ID: "discord", Name: "Discord format", About: "Tools with a Discord setting",
		Steps: "Put the URL where the tool asks for a Discord webhook. To try it:",
		Lines: `curl --json '{"embeds": [{"title": "shop 1.0.0", "description": "All checks **passed**"}]}' "$URL"`,
	},
	{
		ID: "apprise", Name: "Apprise", About: "Notification library",
		Steps: "Use this address. The title of a notification starts a thread.",
		Lines: `apprise -t 'Backup finished' -b '12 GB in 4 min' \
  'jsons://` + exampleAddress + `/{token}?:message=content_md&:version=&:type=&:attachments='`,
	},
	{
		ID: "shoutrrr", Name: "Shoutrrr", About: "Notification library",
		Steps: "Use this as the service URL. Messages arrive as plain text.",
		Lines: "generic://" + exampleAddress + "/{token}",
	},
	{
		ID: "uptime-kuma", Name: "Uptime Kuma", About: "Monitors going down and up",
		Steps: `Notification type "Webhook", request body "application/json".`,
		Template: `body.heartbeat == null || body.monitor == null
  ? escape(body.msg)
  : "**" + ["DOWN", "UP", "PENDING", "MAINTENANCE"][body.heartbeat.status] + "** " +
    link(body.monitor.name, body.monitor.?url) + ": " + escape(body.heartbeat.msg)`,
	},
	{
		ID: "flux", Name: "Flux", About: "GitOps events",
		Steps: "A Provider of type generic, with the webhook's URL as the address in its secret.",
		Template: `cel.bind(object, body.involvedObject,
  "**" + escape(body.severity) + "** " +
  escape(object.kind + " " + object.namespace + "/" + object.name) + ": " + escape(body.reason) + "\n" +
  escape(body.message) +
  (body.?metadata.?revision.hasValue() ? "\nRevision: " + code(body.metadata.revision) : ""))`,
	},
	{
		ID: "sentry", Name: "Sentry", About: "Issue alerts",
		Steps: `An internal integration with the URL as its webhook and "Alert Rule Action" on, named as the action of an issue alert.`,
		Template: `headers[?"sentry-hook-resource"].orValue("event_alert") != "event_alert"
  ? ignore("not an issue alert")
  : cel.bind(event, body.data.event,
      "**" + escape(event.level) + "** " + link(event.title, event.web_url) + "\n" +
      escape(event.?culprit) + "\n" +
      "Rule: " + escape(body.data.?triggered_rule))`,
	},
	{
		ID: "json", Name: "Other JSON", About: "Any body, through a template",
		Steps:    "Post JSON to the URL, then fit the template to it on the webhook's page. To try the one it has now:",
		Lines:    `curl --json '{"service": "shop", "state": "down"}' "$URL"`,
		Template: `"**" + escape(body.service) + "** is " + escape(body.state)`,
	},
}

// recipeOf returns nil for a sender that has no recipe.
func recipeOf(id string) *recipe {
	if i := slices.IndexFunc(recipes, func(r recipe) bool { return r.ID == id }); i >= 0 {
		return &recipes[i]
	}
	return nil
}

// Token returns the secret part of a webhook's URL.
func (recipe) Token(webhookURL string) string { return path.Base(webhookURL) }

// For returns the lines with a webhook's URL in place of the placeholders.
func (r recipe) For(webhookURL string) (string, error) {
	u, err := url.Parse(webhookURL)
	if err != nil {
		return "", err
	}
	pairs := []string{"$URL", webhookURL, exampleAddress, u.Host + path.Dir(u.Path), "{token}", r.Token(webhookURL)}
	if u.Scheme == "http" { // Each tool has its own scheme for a server without TLS.
		pairs = append(pairs, "url: https://", "url: http://", "jsons://", "json://", "generic://", "generic+http://")
	}
	return strings.NewReplacer(pairs...).Replace(r.Lines), nil
}
