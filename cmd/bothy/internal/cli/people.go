package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/cli/names"
	"example.com/bothy/cmd/bothy/internal/input"
	v1 "example.com/bothy/gen/bothy/v1"
)

const passwordHelp = "The new password comes from standard input or from a prompt."

func newPassword(ctx context.Context, into *string) error {
	password, err := input.NewPassword(ctx)
	*into = password.Reveal()
	return err
}

func (a *app) userCommands() *cobra.Command {
	return a.group("user", "People",
		op{
			name: "list", short: "List users",
			method: v1.UserService_ListUsers_FullMethodName, columns: "id handle display_name owner totp_enabled disabled_at",
		},
		op{name: "get", short: "Show a user", method: v1.UserService_GetUser_FullMethodName, args: []arg{userArg}},
		op{
			name: "create", short: "Create a user", long: passwordHelp, method: v1.UserService_CreateUser_FullMethodName,
			args: []arg{handleArg, optional(displayNameArg)}, flags: []flag{{name: "owner", field: "owner", help: "make them an owner, who may do everything"}},
			before: with(func(ctx context.Context, r *v1.CreateUserRequest) error {
				if r.GetOwner() && r.GetDisplayName() == "false" {
					return input.Invalidf("--owner takes no separate value. Leave it out for a user who is no owner.")
				}
				r.DisplayName = cmp.Or(r.GetDisplayName(), r.GetHandle())
				return newPassword(ctx, &r.Password)
			}),
			example: "  bothy user create sam Sam\n  bothy grant create sam write --space General",
		},
		op{
			name: "update", short: "Rename a user, or make or unmake an owner", method: v1.UserService_UpdateUser_FullMethodName, args: []arg{userArg},
			flags: []flag{{name: "name", field: "display_name", help: "the `NAME` that is shown"}, {name: "owner", field: "owner", help: "make them an owner (undo with --owner=false)"}},
		},
		op{
			name: "disable", short: "Lock a user out and revoke their tokens",
			method: v1.UserService_DisableUser_FullMethodName, args: []arg{userArg}, done: "Disabled.",
		},
		op{
			name: "enable", short: "Let a disabled user sign in again",
			method: v1.UserService_EnableUser_FullMethodName, args: []arg{userArg}, done: "Enabled.",
		},
		op{
			name: "change-password", short: "Set your own password and end your other sessions", long: passwordHelp,
			method: v1.UserService_ChangePassword_FullMethodName, done: "Changed.",
			before: with(func(ctx context.Context, r *v1.ChangePasswordRequest) error { return newPassword(ctx, &r.Password) }),
		},
		op{
			name: "reset-password", short: "Set another user's password and revoke their tokens", long: passwordHelp,
			method: v1.UserService_ResetPassword_FullMethodName, args: []arg{userArg}, done: "Reset.",
			before: with(func(ctx context.Context, r *v1.ResetPasswordRequest) error { return newPassword(ctx, &r.Password) }),
		},
	)
}

func (a *app) principalCommands() *cobra.Command {
	return a.group("principal", "Everyone who can write or hold a grant",
		op{
			name: "list", short: "List users, apps and agents",
			method: v1.UserService_ListPrincipals_FullMethodName, columns: "id kind handle display_name",
		},
	)
}

func (a *app) totpCommands() *cobra.Command {
	return a.group("totp", "Codes from an authenticator, as a second factor",
		op{
			name: "enroll", short: "Generate a secret for your authenticator", method: v1.UserService_EnrollTotp_FullMethodName,
			done: "\nAdd the secret to your authenticator, then run bothy totp confirm.",
		},
		op{
			name: "confirm", short: "Turn TOTP on with a first code, from standard input or a prompt", method: v1.UserService_ConfirmTotp_FullMethodName,
			before: with(func(ctx context.Context, r *v1.ConfirmTotpRequest) error {
				code, err := input.Secret(ctx, "Code from your authenticator")
				r.TotpCode = code.Reveal()
				return err
			}),
			done: "From now on, signing in needs a code.",
		},
		op{
			name: "remove", short: "Turn TOTP off, for you or for another user",
			method: v1.UserService_RemoveTotp_FullMethodName, args: []arg{optional(userArg)},
			before: with(func(ctx context.Context, r *v1.RemoveTotpRequest) error { return a.defaultToMe(ctx, &r.UserId) }), done: "Removed.",
		},
	)
}

func (a *app) tokenCommands() *cobra.Command {
	return a.group("token", "API tokens, named NAME or HANDLE/NAME",
		op{
			name: "list", short: "List your tokens, or those of a user, app or agent", method: v1.TokenService_ListTokens_FullMethodName,
			args: []arg{{name: "HANDLE", field: "principal_id", optional: true}}, columns: "id name scopes expires_at last_used_at",
			before: with(func(ctx context.Context, r *v1.ListTokensRequest) error { return a.defaultToMe(ctx, &r.PrincipalId) }),
		},
		op{
			name: "create", short: "Create a token and show it, once",
			method: v1.TokenService_CreateToken_FullMethodName, args: []arg{nameArg}, secret: "secret",
			flags: []flag{
				{name: "for", field: "principal_id", help: "the app or agent with this `HANDLE`, in place of you"},
				{name: "scope", field: "scopes", help: "limit it to these `SCOPES`: messages:read, messages:write, events:subscribe"},
				{name: "expires", field: "expires_at", help: "when it ends, as a `TIME` or a duration such as 90d"},
			},
			before:  with(func(ctx context.Context, r *v1.CreateTokenRequest) error { return a.defaultToMe(ctx, &r.PrincipalId) }),
			example: "  bothy token create ci --scope messages:write --expires 90d > token.txt",
		},
		op{
			name: "revoke", short: "Revoke a token",
			method: v1.TokenService_RevokeToken_FullMethodName, args: []arg{{name: "TOKEN", field: "token_id"}}, done: "Revoked.",
		},
	)
}

func (a *app) grantCommands() *cobra.Command {
	space := flag{name: "space", field: "target_id", kind: names.Space, help: "on this `SPACE`"}
	channel := flag{name: "channel", field: "target_id", kind: names.Channel, help: "on this `CHANNEL`"}
	var create *cobra.Command
	create = a.command(op{
		name: "create", short: "Let a user, app or agent read, write or trigger", long: "It replaces the grant that they had there.",
		method: v1.GrantService_CreateGrant_FullMethodName, args: []arg{{name: "HANDLE", field: "subject_id"}, {name: "LEVEL", field: "level"}},
		flags: []flag{
			channel, space, {name: "instance", field: "target_kind", constant: "instance", help: "on everything"},
			{name: "manage", field: "capabilities", constant: "manage", help: "also let them manage channels, webhooks and grants there"},
		},
		before: with(func(_ context.Context, r *v1.CreateGrantRequest) error {
			for _, kind := range []string{"space", "channel"} {
				if create.Flags().Changed(kind) {
					r.TargetKind = kind
				}
			}
			return nil
		}),
		example: "  bothy grant create sam write --channel alerts\n  bothy grant create robin trigger --space General --manage",
	})
	create.MarkFlagsOneRequired("channel", "space", "instance")
	create.MarkFlagsMutuallyExclusive("channel", "space", "instance")
	cmd := a.group("grant", "Who may do what, named HANDLE/TARGET",
		op{
			name: "list", short: "List who has access to a space or channel, or every grant", method: v1.GrantService_ListGrants_FullMethodName,
			args: []arg{{name: "TARGET", field: "target_id", optional: true}}, columns: "id subject.handle level capabilities target_kind target_id",
			flags: []flag{{name: "for", field: "subject_id", help: "only the grants of this `HANDLE`"}},
		},
		op{name: "get", short: "Show a grant", method: v1.GrantService_GetGrant_FullMethodName, args: []arg{grantArg}},
		op{
			name: "delete", short: "Take a grant back", method: v1.GrantService_DeleteGrant_FullMethodName, args: []arg{grantArg}, done: "Deleted.",
			example: "  bothy grant delete sam/alerts\n  bothy grant delete robin/instance",
		},
	)
	cmd.AddCommand(create)
	return cmd
}
