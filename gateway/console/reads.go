package console

import (
	"slices"

	pb "example.com/bothy/gen/bothy/v1"
)

// The templates load their data through these methods. An error aborts the template and shows the error page.

// Instance returns the version and state of the server.
func (r *request) Instance() (*pb.Instance, error) {
	return r.api.GetInstance(r.ctx, &pb.GetInstanceRequest{})
}

// Keys returns the public signing keys.
func (r *request) Keys() (*pb.WebhookKeys, error) {
	return r.api.GetWebhookKeys(r.ctx, &pb.GetWebhookKeysRequest{})
}

// Space returns one space.
func (r *request) Space(id string) (*pb.Space, error) {
	return r.api.GetSpace(r.ctx, &pb.GetSpaceRequest{SpaceId: id})
}

// Channel returns one channel.
func (r *request) Channel(id string) (*pb.Channel, error) {
	return r.api.GetChannel(r.ctx, &pb.GetChannelRequest{ChannelId: id})
}

// Thread returns one thread.
func (r *request) Thread(id string) (*pb.Thread, error) {
	return r.api.GetThread(r.ctx, &pb.GetThreadRequest{ThreadId: id})
}

// Message returns one message.
func (r *request) Message(id string) (*pb.Message, error) {
	return r.api.GetMessage(r.ctx, &pb.GetMessageRequest{MessageId: id})
}

// Webhook returns one webhook.
func (r *request) Webhook(id string) (*pb.IncomingWebhook, error) {
	return r.api.GetIncomingWebhook(r.ctx, &pb.GetIncomingWebhookRequest{WebhookId: id})
}

// App returns one app.
func (r *request) App(id string) (*pb.App, error) {
	return r.api.GetApp(r.ctx, &pb.GetAppRequest{AppId: id})
}

// Subscription returns one subscription.
func (r *request) Subscription(id string) (*pb.WebhookSubscription, error) {
	return r.api.GetWebhookSubscription(r.ctx, &pb.GetWebhookSubscriptionRequest{SubscriptionId: id})
}

// Delivery returns one delivery.
func (r *request) Delivery(id string) (*pb.WebhookDelivery, error) {
	return r.api.GetWebhookDelivery(r.ctx, &pb.GetWebhookDeliveryRequest{DeliveryId: id})
}

// User returns one user.
func (r *request) User(id string) (*pb.User, error) {
	return r.api.GetUser(r.ctx, &pb.GetUserRequest{UserId: id})
}

// Agent returns one agent.
func (r *request) Agent(id string) (*pb.Agent, error) {
	return r.api.GetAgent(r.ctx, &pb.GetAgentRequest{AgentId: id})
}

// Spaces returns the spaces that the user can see.
func (r *request) Spaces() ([]*pb.Space, error) {
	return listOnce(&r.spaces, r, r.api.ListSpaces, &pb.ListSpacesRequest{})
}

// Channels returns the channels that the user may read.
func (r *request) Channels() ([]*pb.Channel, error) {
	return listOnce(&r.channels, r, r.api.ListChannels, &pb.ListChannelsRequest{})
}

// Principals returns every user, app and agent.
func (r *request) Principals() ([]*pb.Principal, error) {
	return listOnce(&r.principals, r, r.api.ListPrincipals, &pb.ListPrincipalsRequest{})
}

// Webhooks returns the incoming webhooks of a channel.
func (r *request) Webhooks(channel string) ([]*pb.IncomingWebhook, error) {
	return listAll(r, r.api.ListIncomingWebhooks, &pb.ListIncomingWebhooksRequest{ChannelId: channel})
}

// Subscriptions returns the subscriptions of an app.
func (r *request) Subscriptions(app string) ([]*pb.WebhookSubscription, error) {
	return listAll(r, r.api.ListWebhookSubscriptions, &pb.ListWebhookSubscriptionsRequest{AppId: app})
}

// Tokens returns the API tokens of a principal.
func (r *request) Tokens(principal string) ([]*pb.Token, error) {
	return listAll(r, r.api.ListTokens, &pb.ListTokensRequest{PrincipalId: principal})
}

// Agents returns every agent.
func (r *request) Agents() ([]*pb.Agent, error) {
	return listAll(r, r.api.ListAgents, &pb.ListAgentsRequest{})
}

// Threads returns a page of a channel's threads.
func (r *request) Threads(channel string) (listing[*pb.Thread], error) {
	return listPage(r, r.api.ListThreads, &pb.ListThreadsRequest{ChannelId: channel})
}

// RejectedRequests returns a page of the requests to a webhook that posted nothing.
func (r *request) RejectedRequests(webhook string) (listing[*pb.IncomingRequest], error) {
	return listPage(r, r.api.ListIncomingRequests, &pb.ListIncomingRequestsRequest{WebhookId: webhook})
}

// Deliveries returns a page of a subscription's deliveries.
func (r *request) Deliveries(subscription string) (listing[*pb.WebhookDelivery], error) {
	return listPage(r, r.api.ListWebhookDeliveries, &pb.ListWebhookDeliveriesRequest{SubscriptionId: subscription})
}

// Attempts returns a page of a delivery's attempts.
func (r *request) Attempts(delivery string) (listing[*pb.WebhookAttempt], error) {
	return listPage(r, r.api.ListWebhookAttempts, &pb.ListWebhookAttemptsRequest{DeliveryId: delivery})
}

// Apps returns a page of the installed apps.
func (r *request) Apps() (listing[*pb.App], error) {
	return listPage(r, r.api.ListApps, &pb.ListAppsRequest{})
}

// Users returns a page of the users.
func (r *request) Users() (listing[*pb.User], error) {
	return listPage(r, r.api.ListUsers, &pb.ListUsersRequest{})
}

// Runs returns a page of the agents' runs.
func (r *request) Runs() (listing[*pb.Run], error) {
	return listPage(r, r.api.ListRuns, &pb.ListRunsRequest{})
}

// Audit returns a page of the audit log.
func (r *request) Audit() (listing[*pb.AuditEvent], error) {
	return listPage(r, r.api.ListAuditEvents, &pb.ListAuditEventsRequest{})
}

// Managed returns one page of channels, reduced to those that the user can add a webhook to. It is paged
// because the template makes a call for each.
func (r *request) Managed() (listing[*pb.Channel], error) {
	page, err := listPage(r, r.api.ListChannels, &pb.ListChannelsRequest{})
	page.Items = slices.DeleteFunc(page.Items, func(c *pb.Channel) bool { return c.ArchivedAt != nil || !c.GetView().GetManage() })
	return page, err
}

// NewSubscription returns the defaults of the form for a new subscription.
func (*request) NewSubscription(app *pb.App) *pb.WebhookSubscription {
	return &pb.WebhookSubscription{AppId: app.GetId(), EventTypes: app.GetEventSubscriptions(), HmacEnabled: true}
}

// Grants returns the grants that apply to a target and belong to a subject. An empty id matches all.
func (r *request) Grants(target, subject string) ([]*pb.Grant, error) {
	return listAll(r, r.api.ListGrants, &pb.ListGrantsRequest{TargetId: optional(target), SubjectId: optional(subject)})
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
