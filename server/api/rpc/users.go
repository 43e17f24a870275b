package rpc

import (
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
)

// Users implements [bothyv1.UserServiceServer].
type Users struct {
	Identity *identity.Service
}

// ListPrincipals implements [bothyv1.UserServiceServer].
func (s Users) ListPrincipals(ctx context.Context, r *bothyv1.ListPrincipalsRequest) (*bothyv1.ListPrincipalsResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]db.Principal, error) {
			return s.Identity.Principals(ctx, actorOf(ctx), r.GetHandle(), after, limit)
		},
		func(row db.Principal) ids.ID { return row.ID }, principalOf)
	return &bothyv1.ListPrincipalsResponse{Items: items, NextCursor: next}, err
}

// CreateUser implements [bothyv1.UserServiceServer].
func (s Users) CreateUser(ctx context.Context, r *bothyv1.CreateUserRequest) (*bothyv1.User, error) {
	user := identity.NewUser{Handle: r.GetHandle(), DisplayName: strings.TrimSpace(r.GetDisplayName()), Owner: r.GetOwner()}
	return answer(userOf)(s.Identity.CreateUser(ctx, actorOf(ctx), user, secret.Text(r.GetPassword())))
}

// GetUser implements [bothyv1.UserServiceServer].
func (s Users) GetUser(ctx context.Context, r *bothyv1.GetUserRequest) (*bothyv1.User, error) {
	return answer(userOf)(s.Identity.User(ctx, ids.Of(r.GetUserId())))
}

// ListUsers implements [bothyv1.UserServiceServer].
func (s Users) ListUsers(ctx context.Context, r *bothyv1.ListUsersRequest) (*bothyv1.ListUsersResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]identity.User, error) { return s.Identity.Users(ctx, after, limit) },
		func(row identity.User) ids.ID { return row.ID }, userOf)
	return &bothyv1.ListUsersResponse{Items: items, NextCursor: next}, err
}

// UpdateUser implements [bothyv1.UserServiceServer].
func (s Users) UpdateUser(ctx context.Context, r *bothyv1.UpdateUserRequest) (*bothyv1.User, error) {
	return answer(userOf)(s.Identity.UpdateUser(ctx, actorOf(ctx), ids.Of(r.GetUserId()), optional(strings.TrimSpace(r.GetDisplayName())), r.Owner))
}

// DisableUser implements [bothyv1.UserServiceServer].
func (s Users) DisableUser(ctx context.Context, r *bothyv1.DisableUserRequest) (*emptypb.Empty, error) {
	return done(s.Identity.DisableUser(ctx, actorOf(ctx), ids.Of(r.GetUserId())))
}

// EnableUser implements [bothyv1.UserServiceServer].
func (s Users) EnableUser(ctx context.Context, r *bothyv1.EnableUserRequest) (*emptypb.Empty, error) {
	return done(s.Identity.EnableUser(ctx, actorOf(ctx), ids.Of(r.GetUserId())))
}

// ResetPassword implements [bothyv1.UserServiceServer].
func (s Users) ResetPassword(ctx context.Context, r *bothyv1.ResetPasswordRequest) (*emptypb.Empty, error) {
	return done(s.Identity.ResetPassword(ctx, actorOf(ctx), ids.Of(r.GetUserId()), secret.Text(r.GetPassword())))
}

// ChangePassword implements [bothyv1.UserServiceServer].
func (s Users) ChangePassword(ctx context.Context, r *bothyv1.ChangePasswordRequest) (*emptypb.Empty, error) {
	return done(s.Identity.ChangePassword(ctx, actorOf(ctx), secret.Text(r.GetPassword())))
}

// EnrollTotp implements [bothyv1.UserServiceServer].
func (s Users) EnrollTotp(ctx context.Context, _ *bothyv1.EnrollTotpRequest) (*bothyv1.EnrollTotpResponse, error) {
	plain, uri, err := s.Identity.EnrollTOTP(ctx, actorOf(ctx))
	return &bothyv1.EnrollTotpResponse{Secret: plain.Reveal(), Uri: uri.Reveal()}, err
}

// ConfirmTotp implements [bothyv1.UserServiceServer].
func (s Users) ConfirmTotp(ctx context.Context, r *bothyv1.ConfirmTotpRequest) (*emptypb.Empty, error) {
	return done(s.Identity.ConfirmTOTP(ctx, actorOf(ctx), secret.Text(r.GetTotpCode())))
}

// RemoveTotp implements [bothyv1.UserServiceServer].
func (s Users) RemoveTotp(ctx context.Context, r *bothyv1.RemoveTotpRequest) (*emptypb.Empty, error) {
	return done(s.Identity.RemoveTOTP(ctx, actorOf(ctx), ids.Of(r.GetUserId())))
}

func principalOf(p db.Principal) *bothyv1.Principal {
	return &bothyv1.Principal{Id: p.ID.String(), Kind: string(p.Kind), Handle: p.Handle, DisplayName: p.DisplayName}
}

func userOf(u identity.User) *bothyv1.User {
	return &bothyv1.User{
		Id: u.ID.String(), Handle: u.Handle, DisplayName: u.DisplayName, Owner: u.Owner, TotpEnabled: u.TOTPEnabled,
		CreatedAt: timestamppb.New(u.CreatedAt), DisabledAt: optionalTime(u.DisabledAt),
	}
}
