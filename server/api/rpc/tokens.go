package rpc

import (
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/words"
)

// Tokens implements [bothyv1.TokenServiceServer].
type Tokens struct {
	Identity *identity.Service
}

// CreateToken implements [bothyv1.TokenServiceServer].
func (s Tokens) CreateToken(ctx context.Context, r *bothyv1.CreateTokenRequest) (*bothyv1.CreateTokenResponse, error) {
	n := identity.NewToken{Principal: ids.Of(r.GetPrincipalId()), Name: strings.TrimSpace(r.GetName()), Scopes: words.As[authz.Scope](r.GetScopes())}
	if r.ExpiresAt != nil {
		if !r.ExpiresAt.IsValid() {
			return nil, fault.At("/expires_at", fault.Invalid, "Give a time before the year 10000.")
		}
		n.ExpiresAt = new(r.ExpiresAt.AsTime())
	}
	token, text, err := s.Identity.CreateToken(ctx, actorOf(ctx), n)
	return &bothyv1.CreateTokenResponse{Token: tokenOf(token), Secret: text.Reveal()}, err
}

// ListTokens implements [bothyv1.TokenServiceServer].
func (s Tokens) ListTokens(ctx context.Context, r *bothyv1.ListTokensRequest) (*bothyv1.ListTokensResponse, error) {
	items, next, err := page(r,
		func(after ids.ID, limit int32) ([]db.Token, error) {
			return s.Identity.Tokens(ctx, ids.Of(r.GetPrincipalId()), after, limit)
		},
		func(row db.Token) ids.ID { return row.ID }, tokenOf)
	return &bothyv1.ListTokensResponse{Items: items, NextCursor: next}, err
}

// RevokeToken implements [bothyv1.TokenServiceServer].
func (s Tokens) RevokeToken(ctx context.Context, r *bothyv1.RevokeTokenRequest) (*emptypb.Empty, error) {
	return done(s.Identity.RevokeToken(ctx, actorOf(ctx), "token.revoke", ids.Of(r.GetTokenId())))
}

func tokenOf(t db.Token) *bothyv1.Token {
	return &bothyv1.Token{
		Id: t.ID.String(), PrincipalId: t.PrincipalID.String(), Kind: string(t.Kind), Name: t.Name, Scopes: t.Scopes,
		CreatedAt: timestamppb.New(t.CreatedAt), ExpiresAt: optionalTime(t.ExpiresAt), LastUsedAt: optionalTime(t.LastUsedAt),
	}
}
