package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "example.com/bothy/gen/bothy/v1"
)

func (a *app) appCommands() *cobra.Command {
	events := flag{name: "event", field: "event_subscriptions", help: "send it only these event `TYPES` of its manifest"}
	return a.group("app", "Apps: outside systems that write and read",
		op{name: "list", short: "List apps", method: v1.AppService_ListApps_FullMethodName, columns: "id slug name state granted_scopes"},
		op{name: "get", short: "Show an app", method: v1.AppService_GetApp_FullMethodName, args: []arg{appArg}},
		op{
			name: "install", short: "Install an app from its manifest in JSON", long: "The app gets the scopes that the manifest requires. A FILE of - is standard input.",
			method: v1.AppService_InstallApp_FullMethodName, args: []arg{{name: "FILE", field: "manifest", syntax: fileName}},
			flags: []flag{{name: "scope", field: "granted_scopes", help: "also grant these optional `SCOPES`"}, events},
			before: with(func(_ context.Context, r *v1.InstallAppRequest) error {
				r.GrantedScopes = slices.Compact(slices.Sorted(slices.Values(append(r.GrantedScopes, r.GetManifest().GetScopes().GetRequired()...))))
				return nil
			}),
			done: "\nIt can see no channel yet. See bothy grant create.",
		},
		op{
			name: "set-scopes", short: "Replace the scopes of an app", method: v1.AppService_SetAppScopes_FullMethodName,
			args: []arg{appArg, {name: "SCOPE", field: "granted_scopes", variadic: true}}, flags: []flag{events},
		},
		op{
			name: "suspend", short: "Stop all that an app sends and receives",
			method: v1.AppService_SuspendApp_FullMethodName, args: []arg{appArg}, done: "Suspended.",
		},
		op{name: "resume", short: "End a suspension", method: v1.AppService_ResumeApp_FullMethodName, args: []arg{appArg}, done: "Resumed."},
		op{
			name: "uninstall", short: "Remove an app with its tokens, grants and webhooks", method: v1.AppService_UninstallApp_FullMethodName,
			args: []arg{appArg}, confirm: "Its tokens and webhooks end for good.", done: "Uninstalled.",
		},
	)
}

func (a *app) subscriptionCommands() *cobra.Command {
	const update = v1.WebhookService_UpdateWebhookSubscription_FullMethodName
	settings := []flag{
		{name: "event", field: "event_types", help: "the event `TYPES` to send, of those that the app subscribes to"},
		{name: "channel", field: "channel_ids", help: "only the events of these `CHANNELS`"},
		{name: "include-own", field: "include_own", help: "also send the app its own messages"},
		{name: "hmac", field: "enable_hmac", help: "sign with a shared secret too, as a new one does (undo with --hmac=false)"},
		{name: "headers-file", field: "headers", syntax: fileName, help: "send the headers in this `FILE`, a Name: value on each line"},
		{name: "notify", field: "notify_channel_id", help: "report failures in this `CHANNEL`"},
	}
	return a.group("subscription", "Outgoing webhooks, named by their app or URL",
		op{
			name: "list", short: "List subscriptions", method: v1.WebhookService_ListWebhookSubscriptions_FullMethodName,
			args: []arg{optional(appArg)}, listsAll: true, columns: "id app_id state state_cause pending_count url",
		},
		op{name: "get", short: "Show a subscription", method: v1.WebhookService_GetWebhookSubscription_FullMethodName, args: []arg{subscriptionArg}},
		op{
			name: "create", short: "Send an app's events to a URL, and show the signing secret, once", long: "Without --event, it gets every type that the app subscribes to.",
			method: v1.WebhookService_CreateWebhookSubscription_FullMethodName, args: []arg{appArg, {name: "URL", field: "url"}}, flags: settings, secret: "hmac_secret",
			before: with(func(ctx context.Context, r *v1.CreateWebhookSubscriptionRequest) error {
				if len(r.GetEventTypes()) > 0 {
					return nil
				}
				app, err := v1.NewAppServiceClient(a.api).GetApp(ctx, &v1.GetAppRequest{AppId: r.GetAppId()})
				r.EventTypes = app.GetEventSubscriptions()
				return err
			}),
		},
		op{
			name: "update", short: "Change a subscription", method: update, args: []arg{subscriptionArg}, secret: "hmac_secret",
			flags: append([]flag{
				{name: "url", field: "url", help: "the new `URL`"},
				{name: "all-channels", field: "clear_channel_ids", help: "remove the channel filter"},
				{name: "no-headers", field: "clear_headers", help: "remove the fixed headers"},
			}, settings...),
		},
		op{
			name: "pause", short: "Hold deliveries back", method: update, args: []arg{subscriptionArg},
			before: preset(&v1.UpdateWebhookSubscriptionRequest{State: new("paused")}),
		},
		op{
			name: "resume", short: "Deliver again, beginning with what was missed", method: update, args: []arg{subscriptionArg},
			flags: []flag{{name: "skip-missed", field: "catch_up", help: "leave out the events of the time that it was disabled"}},
			before: with(func(_ context.Context, r *v1.UpdateWebhookSubscriptionRequest) error {
				r.State, r.CatchUp = new("active"), !r.GetCatchUp() // The flag asks for the opposite of its field.
				return nil
			}),
		},
		op{
			name: "rotate", short: "Generate a new signing secret", long: "The old one also signs for webhook.secret_rotation_overlap.",
			method: update, args: []arg{subscriptionArg}, secret: "hmac_secret", before: preset(&v1.UpdateWebhookSubscriptionRequest{RotateHmacSecret: true}),
		},
		op{
			name: "test", short: "Send a test event, and fail unless the receiver takes it",
			method: v1.WebhookService_TestWebhook_FullMethodName, args: []arg{subscriptionArg},
			after: with(func(_ context.Context, attempt *v1.WebhookAttempt) error {
				if attempt.Error != nil {
					return fmt.Errorf("the receiver did not take the test event: %s", attempt.GetError())
				}
				return nil
			}),
		},
		op{
			name: "replay", short: "Deliver every event since a time again", method: v1.WebhookService_ReplayWebhook_FullMethodName,
			args: []arg{subscriptionArg, {name: "SINCE", field: "since", syntax: pastTime}}, example: "  bothy subscription replay pager 2h\n  bothy subscription replay pager 2026-01-31T09:00:00Z",
		},
		op{
			name: "stats", short: "Count the attempts of the last day, by the hour", method: v1.WebhookService_GetWebhookStats_FullMethodName,
			args: []arg{subscriptionArg}, rows: "hours", columns: "start succeeded failed mean_duration_ms",
		},
		op{
			name: "delete", short: "Delete a subscription and its deliveries", method: v1.WebhookService_DeleteWebhookSubscription_FullMethodName,
			args: []arg{subscriptionArg}, confirm: "Deliveries that still wait are dropped.", done: "Deleted.",
		},
	)
}

func (a *app) deliveryCommands() *cobra.Command {
	return a.group("delivery", "Events on their way to a subscription, by id",
		op{
			name: "list", short: "List deliveries, newest first", method: v1.WebhookService_ListWebhookDeliveries_FullMethodName,
			args: []arg{subscriptionArg}, columns: "id event_type status attempt response_code last_error next_attempt_at",
			flags: []flag{{name: "status", field: "status", help: "only those with this `STATUS`: pending, succeeded, failed or dead"}},
		},
		op{name: "get", short: "Show a delivery", method: v1.WebhookService_GetWebhookDelivery_FullMethodName, args: []arg{deliveryArg}},
		op{
			name: "attempts", short: "List the attempts of a delivery, newest first", method: v1.WebhookService_ListWebhookAttempts_FullMethodName,
			args: []arg{deliveryArg}, columns: "started_at duration_ms response_code error",
		},
		op{name: "redeliver", short: "Send a delivery now, or again", method: v1.WebhookService_RedeliverWebhook_FullMethodName, args: []arg{deliveryArg}},
		op{
			name: "skip", short: "Give up a delivery that holds the others back",
			method: v1.WebhookService_SkipWebhookDelivery_FullMethodName, args: []arg{deliveryArg}, done: "Skipped.",
		},
	)
}

func (a *app) signingKeyCommands() *cobra.Command {
	const columns = "kid state not_after raw_public_key"
	return a.group("signing-key", "The public keys that verify deliveries",
		op{name: "list", short: "List the public keys", method: v1.WebhookService_GetWebhookKeys_FullMethodName, rows: "keys", columns: columns},
		op{
			name: "rotate", short: "Replace the signing key", method: v1.WebhookService_RotateSigningKey_FullMethodName, rows: "keys", columns: columns,
			flags: []flag{{name: "emergency", field: "emergency", help: "retire the old key at once, though receivers may have it cached"}},
		},
	)
}
