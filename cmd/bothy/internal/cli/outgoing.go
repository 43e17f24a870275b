package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "example.com/bothy/gen/bothy/v1"
)

func (a *app) appCommands() *cobra.Command {
	events := flag{name: "event=event_subscriptions", help: "send it only these event `TYPES` of its manifest"}
	return a.group("app", "Apps: outside systems that write and read",
		op{use: "list", short: "List apps", method: v1.AppService_ListApps_FullMethodName, columns: "id slug name state granted_scopes"},
		op{use: "get APP", short: "Show an app", method: v1.AppService_GetApp_FullMethodName, args: "app_id"},
		op{
			use: "install FILE", short: "Install an app from its manifest in JSON", long: "The app gets the scopes that the manifest requires. A FILE of - is standard input.",
			method: v1.AppService_InstallApp_FullMethodName, args: "manifest",
			flags: []flag{{name: "scope=granted_scopes", help: "also grant these optional `SCOPES`"}, events},
			before: with(func(_ context.Context, r *v1.InstallAppRequest) error {
				r.GrantedScopes = slices.Compact(slices.Sorted(slices.Values(append(r.GrantedScopes, r.GetManifest().GetScopes().GetRequired()...))))
				return nil
			}),
			done: "\nIt can see no channel yet. See bothy grant create.",
		},
		op{
			use: "set-scopes APP SCOPE...", short: "Replace the scopes of an app", method: v1.AppService_SetAppScopes_FullMethodName,
			args: "app_id granted_scopes", flags: []flag{events},
		},
		op{use: "suspend APP", short: "Stop all that an app sends and receives", method: v1.AppService_SuspendApp_FullMethodName, args: "app_id", done: "Suspended."},
		op{use: "resume APP", short: "End a suspension", method: v1.AppService_ResumeApp_FullMethodName, args: "app_id", done: "Resumed."},
		op{
			use: "uninstall APP", short: "Remove an app with its tokens, grants and webhooks", method: v1.AppService_UninstallApp_FullMethodName,
			args: "app_id", final: "Its tokens and webhooks end for good.", done: "Uninstalled.",
		},
	)
}

func (a *app) subscriptionCommands() *cobra.Command {
	const update = v1.WebhookService_UpdateWebhookSubscription_FullMethodName
	settings := []flag{
		{name: "event=event_types", help: "the event `TYPES` to send, of those that the app subscribes to"},
		{name: "channel=channel_ids", help: "only the events of these `CHANNELS`"},
		{name: "include-own", help: "also send the app its own messages"},
		{name: "hmac=enable_hmac", help: "sign with a shared secret too, as a new one does (undo with --hmac=false)"},
		{name: "headers-file=headers", help: "send the headers in this `FILE`, a Name: value on each line"},
		{name: "notify=notify_channel_id", help: "report failures in this `CHANNEL`"},
	}
	return a.group("subscription", "Outgoing webhooks, named by their app or URL",
		op{
			use: "list [APP]", short: "List subscriptions", method: v1.WebhookService_ListWebhookSubscriptions_FullMethodName,
			args: "app_id", everywhere: true, columns: "id app_id state state_cause pending_count url",
		},
		op{use: "get SUBSCRIPTION", short: "Show a subscription", method: v1.WebhookService_GetWebhookSubscription_FullMethodName, args: "subscription_id"},
		op{
			use: "create APP URL", short: "Send an app's events to a URL, and show the signing secret, once", long: "Without --event, it gets every type that the app subscribes to.",
			method: v1.WebhookService_CreateWebhookSubscription_FullMethodName, args: "app_id url", flags: settings, secret: "hmac_secret",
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
			use: "update SUBSCRIPTION", short: "Change a subscription", method: update, args: "subscription_id", secret: "hmac_secret",
			flags: append([]flag{
				{name: "url", help: "the new `URL`"},
				{name: "all-channels=clear_channel_ids", help: "remove the channel filter"},
				{name: "no-headers=clear_headers", help: "remove the fixed headers"},
			}, settings...),
		},
		op{
			use: "pause SUBSCRIPTION", short: "Hold deliveries back", method: update, args: "subscription_id",
			before: preset(&v1.UpdateWebhookSubscriptionRequest{State: new("paused")}),
		},
		op{
			use: "resume SUBSCRIPTION", short: "Deliver again, beginning with what was missed", method: update, args: "subscription_id",
			flags: []flag{{name: "skip-missed=catch_up", help: "leave out the events of the time that it was disabled"}},
			before: with(func(_ context.Context, r *v1.UpdateWebhookSubscriptionRequest) error {
				r.State, r.CatchUp = new("active"), !r.GetCatchUp() // The flag asks for the opposite of its field.
				return nil
			}),
		},
		op{
			use: "rotate SUBSCRIPTION", short: "Draw a new signing secret", long: "The old one also signs for webhook.secret_rotation_overlap.",
			method: update, args: "subscription_id", secret: "hmac_secret", before: preset(&v1.UpdateWebhookSubscriptionRequest{RotateHmacSecret: true}),
		},
		op{
			use: "test SUBSCRIPTION", short: "Send a test event, and fail unless the receiver takes it", method: v1.WebhookService_TestWebhook_FullMethodName, args: "subscription_id",
			after: with(func(_ context.Context, attempt *v1.WebhookAttempt) error {
				if attempt.Error != nil {
					return fmt.Errorf("the receiver did not take the test event: %s", attempt.GetError())
				}
				return nil
			}),
		},
		op{
			use: "replay SUBSCRIPTION SINCE", short: "Deliver every event since a time again", method: v1.WebhookService_ReplayWebhook_FullMethodName,
			args: "subscription_id since", example: "  bothy subscription replay pager 2h\n  bothy subscription replay pager 2026-01-31T09:00:00Z",
		},
		op{
			use: "stats SUBSCRIPTION", short: "Count the attempts of the last day, by the hour", method: v1.WebhookService_GetWebhookStats_FullMethodName,
			args: "subscription_id", rows: "hours", columns: "start succeeded failed mean_duration_ms",
		},
		op{
			use: "delete SUBSCRIPTION", short: "Delete a subscription and its deliveries", method: v1.WebhookService_DeleteWebhookSubscription_FullMethodName,
			args: "subscription_id", final: "Deliveries that still wait are dropped.", done: "Deleted.",
		},
	)
}

func (a *app) deliveryCommands() *cobra.Command {
	return a.group("delivery", "Events on their way to a subscription, by id",
		op{
			use: "list SUBSCRIPTION", short: "List deliveries, newest first", method: v1.WebhookService_ListWebhookDeliveries_FullMethodName,
			args: "subscription_id", columns: "id event_type status attempt response_code last_error next_attempt_at",
			flags: []flag{{name: "status", help: "only those with this `STATUS`: pending, succeeded, failed or dead"}},
		},
		op{use: "get DELIVERY", short: "Show a delivery", method: v1.WebhookService_GetWebhookDelivery_FullMethodName, args: "delivery_id"},
		op{
			use: "attempts DELIVERY", short: "List the attempts of a delivery, newest first", method: v1.WebhookService_ListWebhookAttempts_FullMethodName,
			args: "delivery_id", columns: "started_at duration_ms response_code error",
		},
		op{use: "redeliver DELIVERY", short: "Send a delivery now, or again", method: v1.WebhookService_RedeliverWebhook_FullMethodName, args: "delivery_id"},
		op{use: "skip DELIVERY", short: "Give up a delivery that holds the others back", method: v1.WebhookService_SkipWebhookDelivery_FullMethodName, args: "delivery_id", done: "Skipped."},
	)
}

func (a *app) signingKeyCommands() *cobra.Command {
	const columns = "kid state not_after raw_public_key"
	return a.group("signing-key", "The public keys that verify deliveries",
		op{use: "list", short: "List the public keys", method: v1.WebhookService_GetWebhookKeys_FullMethodName, rows: "keys", columns: columns},
		op{
			use: "rotate", short: "Replace the signing key", method: v1.WebhookService_RotateSigningKey_FullMethodName, rows: "keys", columns: columns,
			flags: []flag{{name: "emergency", help: "retire the old key at once, though receivers may have it cached"}},
		},
	)
}
