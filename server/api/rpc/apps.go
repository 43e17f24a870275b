package rpc

import (
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/words"
)

// Apps implements [bothyv1.AppServiceServer].
type Apps struct {
	Apps *apps.Service
}

// InstallApp implements [bothyv1.AppServiceServer].
func (s Apps) InstallApp(ctx context.Context, r *bothyv1.InstallAppRequest) (*bothyv1.App, error) {
	m := r.GetManifest()
	return answer(appOf)(s.Apps.Install(ctx, actorOf(ctx), apps.Manifest{
		Slug: m.GetSlug(), Name: strings.TrimSpace(m.GetName()), Description: m.GetDescription(), Version: m.GetVersion(),
		RequiredScopes: words.As[authz.Scope](m.GetScopes().GetRequired()), OptionalScopes: words.As[authz.Scope](m.GetScopes().GetOptional()),
		Events: words.As[eventtype.Type](m.GetEvents()), EventsURL: m.GetDelivery().GetEventsUrl(),
	}, consentOf(r.GetGrantedScopes(), r.GetEventSubscriptions())))
}

// GetApp implements [bothyv1.AppServiceServer].
func (s Apps) GetApp(ctx context.Context, r *bothyv1.GetAppRequest) (*bothyv1.App, error) {
	return answer(appOf)(s.Apps.Get(ctx, ids.Of(r.GetAppId())))
}

// ListApps implements [bothyv1.AppServiceServer].
func (s Apps) ListApps(ctx context.Context, r *bothyv1.ListAppsRequest) (*bothyv1.ListAppsResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]apps.App, error) { return s.Apps.List(ctx, after, limit) },
		func(row apps.App) ids.ID { return row.ID }, appOf)
	return &bothyv1.ListAppsResponse{Items: items, NextCursor: next}, err
}

// SetAppScopes implements [bothyv1.AppServiceServer].
func (s Apps) SetAppScopes(ctx context.Context, r *bothyv1.SetAppScopesRequest) (*bothyv1.App, error) {
	return answer(appOf)(s.Apps.SetConsent(ctx, actorOf(ctx), ids.Of(r.GetAppId()), consentOf(r.GetGrantedScopes(), r.GetEventSubscriptions())))
}

// SuspendApp implements [bothyv1.AppServiceServer].
func (s Apps) SuspendApp(ctx context.Context, r *bothyv1.SuspendAppRequest) (*emptypb.Empty, error) {
	return done(s.Apps.Suspend(ctx, actorOf(ctx), ids.Of(r.GetAppId())))
}

// ResumeApp implements [bothyv1.AppServiceServer].
func (s Apps) ResumeApp(ctx context.Context, r *bothyv1.ResumeAppRequest) (*emptypb.Empty, error) {
	return done(s.Apps.Resume(ctx, actorOf(ctx), ids.Of(r.GetAppId())))
}

// UninstallApp implements [bothyv1.AppServiceServer].
func (s Apps) UninstallApp(ctx context.Context, r *bothyv1.UninstallAppRequest) (*emptypb.Empty, error) {
	return done(s.Apps.Uninstall(ctx, actorOf(ctx), ids.Of(r.GetAppId())))
}

func consentOf(scopes, events []string) apps.Consent {
	return apps.Consent{Scopes: words.As[authz.Scope](scopes), Events: words.As[eventtype.Type](events)}
}

func appOf(a apps.App) *bothyv1.App {
	m := a.Manifest
	manifest := &bothyv1.Manifest{
		Slug: m.Slug, Name: m.Name, Description: m.Description, Version: m.Version, Events: words.As[string](m.Events),
		Scopes: &bothyv1.ManifestScopes{Required: words.As[string](m.RequiredScopes), Optional: words.As[string](m.OptionalScopes)},
	}
	if m.EventsURL != "" {
		manifest.Delivery = &bothyv1.ManifestDelivery{Mode: "webhook", EventsUrl: m.EventsURL}
	}
	return &bothyv1.App{
		Id: a.ID.String(), Slug: a.Handle, Name: a.DisplayName, State: string(a.State), Manifest: manifest,
		GrantedScopes: words.As[string](a.Consent.Scopes), EventSubscriptions: words.As[string](a.Consent.Events),
		InstalledBy: a.InstalledBy.String(), CreatedAt: timestamppb.New(a.CreatedAt),
	}
}
