package rpc

import (
	"context"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/api/intercept"
	"example.com/bothy/server/base/ratelimit"
	"example.com/bothy/server/base/secret"
)

// Sessions implements [bothyv1.SessionServiceServer].
type Sessions struct {
	Identity *identity.Service
}

// CreateSession implements [bothyv1.SessionServiceServer].
func (s Sessions) CreateSession(ctx context.Context, r *bothyv1.CreateSessionRequest) (*bothyv1.CreateSessionResponse, error) {
	session, err := s.Identity.SignIn(ctx, credentials(ctx, r.GetHandle(), r.GetPassword(), r.GetTotpCode()))
	return &bothyv1.CreateSessionResponse{Token: session.Token.Reveal(), User: userOf(session.User), ExpiresAt: timestamppb.New(session.ExpiresAt)}, err
}

// StepUp implements [bothyv1.SessionServiceServer].
func (s Sessions) StepUp(ctx context.Context, r *bothyv1.StepUpRequest) (*emptypb.Empty, error) {
	return done(s.Identity.StepUp(ctx, actorOf(ctx), credentials(ctx, "", r.GetPassword(), r.GetTotpCode())))
}

// DeleteSession implements [bothyv1.SessionServiceServer].
func (s Sessions) DeleteSession(ctx context.Context, _ *bothyv1.DeleteSessionRequest) (*emptypb.Empty, error) {
	actor := actorOf(ctx)
	return done(s.Identity.RevokeToken(ctx, actor, "session.delete", actor.TokenID))
}

// GetMe implements [bothyv1.SessionServiceServer].
func (s Sessions) GetMe(ctx context.Context, _ *bothyv1.GetMeRequest) (*bothyv1.Me, error) {
	actor := actorOf(ctx)
	me := &bothyv1.Me{Id: actor.ID.String(), Kind: string(actor.Kind), Handle: actor.Handle, DisplayName: actor.DisplayName, Owner: actor.Owner}
	if !actor.StepUpUntil.IsZero() {
		me.StepUpUntil = timestamppb.New(actor.StepUpUntil)
	}
	if actor.Kind != db.PrincipalKindUser {
		return me, nil
	}
	user, err := s.Identity.User(ctx, actor.ID)
	me.TotpEnabled = user.TOTPEnabled
	return me, err
}

func credentials(ctx context.Context, handle, password, code string) identity.Credentials {
	return identity.Credentials{
		Handle: handle, Password: secret.Text(password), TOTPCode: secret.Text(code), Client: ratelimit.IPKey(intercept.From(ctx).ClientIP),
	}
}
