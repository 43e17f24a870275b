package console

import (
	"slices"

	pb "example.com/bothy/gen/bothy/v1"
)

// What the templates read. An error ends the template, and the visitor gets the error page instead.

// Instance returns the version and state of the server.
func (v *visit) Instance() (*pb.Instance, error) {
	return v.api.GetInstance(v.ctx, &pb.GetInstanceRequest{})
}

// Keys returns the public signing keys.
func (v *visit) Keys() (*pb.WebhookKeys, error) {
	return v.api.GetWebhookKeys(v.ctx, &pb.GetWebhookKeysRequest{})
}

// Space returns one space.
func (v *visit) Space(id string) (*pb.Space, error) {
	return v.api.GetSpace(v.ctx, &pb.GetSpaceRequest{SpaceId: id})
}

// Channel returns one channel.
func (v *visit) Channel(id string) (*pb.Channel, error) {
	return v.api.GetChannel(v.ctx, &pb.GetChannelRequest{ChannelId: id})
}

// Thread returns one thread.
func (v *visit) Thread(id string) (*pb.Thread, error) {
	return v.api.GetThread(v.ctx, &pb.GetThreadRequest{ThreadId: id})
}

// Message returns one message.
func (v *visit) Message(id string) (*pb.Message, error) {
	return v.api.GetMessage(v.ctx, &pb.GetMessageRequest{MessageId: id})
}

// Webhook returns one webhook.
func (v *visit) Webhook(id string) (*pb.IncomingWebhook, error) {
	return v.api.GetIncomingWebhook(v.ctx, &pb.GetIncomingWebhookRequest{WebhookId: id})
}

// App returns one app.
func (v *visit) App(id string) (*pb.App, error) {
	return v.api.GetApp(v.ctx, &pb.GetAppRequest{AppId: id})
}

// Subscription returns one subscription.
func (v *visit) Subscription(id string) (*pb.WebhookSubscription, error) {
	return v.api.GetWebhookSubscription(v.ctx, &pb.GetWebhookSubscriptionRequest{SubscriptionId: id})
}

// Delivery returns one delivery.
func (v *visit) Delivery(id string) (*pb.WebhookDelivery, error) {
	return v.api.GetWebhookDelivery(v.ctx, &pb.GetWebhookDeliveryRequest{DeliveryId: id})
}

// User returns one user.
func (v *visit) User(id string) (*pb.User, error) {
	return v.api.GetUser(v.ctx, &pb.GetUserRequest{UserId: id})
}

// Agent returns one agent.
func (v *visit) Agent(id string) (*pb.Agent, error) {
	return v.api.GetAgent(v.ctx, &pb.GetAgentRequest{AgentId: id})
}

// Spaces returns the spaces that the visitor can see.
func (v *visit) Spaces() ([]*pb.Space, error) {
	return kept(&v.spaces, v, v.api.ListSpaces, &pb.ListSpacesRequest{})
}

// Channels returns the channels that the visitor may read.
func (v *visit) Channels() ([]*pb.Channel, error) {
	return kept(&v.channels, v, v.api.ListChannels, &pb.ListChannelsRequest{})
}

// Principals returns every user, app and agent.
func (v *visit) Principals() ([]*pb.Principal, error) {
	return kept(&v.principals, v, v.api.ListPrincipals, &pb.ListPrincipalsRequest{})
}

// Webhooks returns the incoming webhooks of a channel.
func (v *visit) Webhooks(channel string) ([]*pb.IncomingWebhook, error) {
	return all(v, v.api.ListIncomingWebhooks, &pb.ListIncomingWebhooksRequest{ChannelId: channel})
}

// Subscriptions returns the subscriptions of an app.
func (v *visit) Subscriptions(app string) ([]*pb.WebhookSubscription, error) {
	return all(v, v.api.ListWebhookSubscriptions, &pb.ListWebhookSubscriptionsRequest{AppId: app})
}

// Tokens returns the API tokens of a principal.
func (v *visit) Tokens(principal string) ([]*pb.Token, error) {
	return all(v, v.api.ListTokens, &pb.ListTokensRequest{PrincipalId: principal})
}

// Agents returns every agent.
func (v *visit) Agents() ([]*pb.Agent, error) {
	return all(v, v.api.ListAgents, &pb.ListAgentsRequest{})
}

// Threads returns a page of a channel's threads.
func (v *visit) Threads(channel string) (listing[*pb.Thread], error) {
	return paged(v, v.api.ListThreads, &pb.ListThreadsRequest{ChannelId: channel})
}

// Refusals returns a page of what a webhook did not post.
func (v *visit) Refusals(webhook string) (listing[*pb.IncomingRequest], error) {
	return paged(v, v.api.ListIncomingRequests, &pb.ListIncomingRequestsRequest{WebhookId: webhook})
}

// Deliveries returns a page of a subscription's deliveries.
func (v *visit) Deliveries(subscription string) (listing[*pb.WebhookDelivery], error) {
	return paged(v, v.api.ListWebhookDeliveries, &pb.ListWebhookDeliveriesRequest{SubscriptionId: subscription})
}

// Attempts returns a page of a delivery's attempts.
func (v *visit) Attempts(delivery string) (listing[*pb.WebhookAttempt], error) {
	return paged(v, v.api.ListWebhookAttempts, &pb.ListWebhookAttemptsRequest{DeliveryId: delivery})
}

// Apps returns a page of the installed apps.
func (v *visit) Apps() (listing[*pb.App], error) {
	return paged(v, v.api.ListApps, &pb.ListAppsRequest{})
}

// Users returns a page of the users.
func (v *visit) Users() (listing[*pb.User], error) {
	return paged(v, v.api.ListUsers, &pb.ListUsersRequest{})
}

// Runs returns a page of the agents' runs.
func (v *visit) Runs() (listing[*pb.Run], error) {
	return paged(v, v.api.ListRuns, &pb.ListRunsRequest{})
}

// Audit returns a page of the audit log.
func (v *visit) Audit() (listing[*pb.AuditEvent], error) {
	return paged(v, v.api.ListAuditEvents, &pb.ListAuditEventsRequest{})
}

// Managed returns, of a page of channels, those that the visitor can add a webhook to. It is paged because
// each costs a call for its webhooks.
func (v *visit) Managed() (listing[*pb.Channel], error) {
	page, err := paged(v, v.api.ListChannels, &pb.ListChannelsRequest{})
	page.Items = slices.DeleteFunc(page.Items, func(c *pb.Channel) bool { return c.ArchivedAt != nil || !c.GetView().GetManage() })
	return page, err
}

// NewSubscription returns what the form for a new subscription starts from.
func (*visit) NewSubscription(app *pb.App) *pb.WebhookSubscription {
	return &pb.WebhookSubscription{AppId: app.GetId(), EventTypes: app.GetEventSubscriptions(), HmacEnabled: true}
}

// Grants returns the grants that reach a target and belong to a subject. Either may be empty.
func (v *visit) Grants(target, subject string) ([]*pb.Grant, error) {
	return all(v, v.api.ListGrants, &pb.ListGrantsRequest{TargetId: optional(target), SubjectId: optional(subject)})
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
