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
		op{use: "list", short: "List users", method: v1.UserService_ListUsers_FullMethodName, columns: "id handle display_name owner totp_enabled disabled_at"},
		op{use: "get USER", short: "Show a user", method: v1.UserService_GetUser_FullMethodName, args: "user_id"},
		op{
			use: "create HANDLE [NAME]", short: "Create a user", long: passwordHelp, method: v1.UserService_CreateUser_FullMethodName,
			args: "handle display_name", flags: []flag{{name: "owner", help: "make them an owner, who may do everything"}},
			before: with(func(ctx context.Context, r *v1.CreateUserRequest) error {
				if r.GetOwner() && r.GetDisplayName() == "false" {
					return input.Mistake("--owner takes no separate value. Leave it out for a user who is no owner.")
				}
				r.DisplayName = cmp.Or(r.GetDisplayName(), r.GetHandle())
				return newPassword(ctx, &r.Password)
			}),
			example: "  bothy user create sam Sam\n  bothy grant create sam write --space General",
		},
		op{
			use: "update USER", short: "Rename a user, or make or unmake an owner", method: v1.UserService_UpdateUser_FullMethodName, args: "user_id",
			flags: []flag{{name: "name=display_name", help: "the `NAME` that is shown"}, {name: "owner", help: "make them an owner (undo with --owner=false)"}},
		},
		op{use: "disable USER", short: "Lock a user out and revoke their tokens", method: v1.UserService_DisableUser_FullMethodName, args: "user_id", done: "Disabled."},
		op{use: "enable USER", short: "Let a disabled user sign in again", method: v1.UserService_EnableUser_FullMethodName, args: "user_id", done: "Enabled."},
		op{
			use: "change-password", short: "Set your own password and end your other sessions", long: passwordHelp,
			method: v1.UserService_ChangePassword_FullMethodName, done: "Changed.",
			before: with(func(ctx context.Context, r *v1.ChangePasswordRequest) error { return newPassword(ctx, &r.Password) }),
		},
		op{
			use: "reset-password USER", short: "Set another user's password and revoke their tokens", long: passwordHelp,
			method: v1.UserService_ResetPassword_FullMethodName, args: "user_id", done: "Reset.",
			before: with(func(ctx context.Context, r *v1.ResetPasswordRequest) error { return newPassword(ctx, &r.Password) }),
		},
	)
}

func (a *app) principalCommands() *cobra.Command {
	return a.group("principal", "Everyone who can write or hold a grant",
		op{use: "list", short: "List users, apps and agents", method: v1.UserService_ListPrincipals_FullMethodName, columns: "id kind handle display_name"},
	)
}

func (a *app) totpCommands() *cobra.Command {
	return a.group("totp", "Codes from an authenticator, as a second factor",
		op{
			use: "enroll", short: "Draw a secret for your authenticator", method: v1.UserService_EnrollTotp_FullMethodName,
			done: "\nAdd the secret to your authenticator, then run bothy totp confirm.",
		},
		op{
			use: "confirm", short: "Turn TOTP on with a first code, from standard input or a prompt", method: v1.UserService_ConfirmTotp_FullMethodName,
			before: with(func(ctx context.Context, r *v1.ConfirmTotpRequest) error {
				code, err := input.Secret(ctx, "Code from your authenticator")
				r.TotpCode = code.Reveal()
				return err
			}),
			done: "From now on, signing in needs a code.",
		},
		op{
			use: "remove [USER]", short: "Turn TOTP off, for you or for another user", method: v1.UserService_RemoveTotp_FullMethodName, args: "user_id",
			before: with(func(ctx context.Context, r *v1.RemoveTotpRequest) error { return a.defaultToMe(ctx, &r.UserId) }), done: "Removed.",
		},
	)
}

func (a *app) tokenCommands() *cobra.Command {
	return a.group("token", "API tokens, named NAME or HANDLE/NAME",
		op{
			use: "list [HANDLE]", short: "List your tokens, or those of a user, app or agent", method: v1.TokenService_ListTokens_FullMethodName,
			args: "principal_id", columns: "id name scopes expires_at last_used_at",
			before: with(func(ctx context.Context, r *v1.ListTokensRequest) error { return a.defaultToMe(ctx, &r.PrincipalId) }),
		},
		op{
			use: "create NAME", short: "Create a token and show it, once", method: v1.TokenService_CreateToken_FullMethodName, args: "name", secret: "secret",
			flags: []flag{
				{name: "for=principal_id", help: "the app or agent with this `HANDLE`, in place of you"},
				{name: "scope=scopes", help: "limit it to these `SCOPES`: messages:read, messages:write, events:subscribe"},
				{name: "expires=expires_at", help: "when it ends, as a `TIME` or a duration such as 90d"},
			},
			before:  with(func(ctx context.Context, r *v1.CreateTokenRequest) error { return a.defaultToMe(ctx, &r.PrincipalId) }),
			example: "  bothy token create ci --scope messages:write --expires 90d > token.txt",
		},
		op{use: "revoke TOKEN", short: "Revoke a token", method: v1.TokenService_RevokeToken_FullMethodName, args: "token_id", done: "Revoked."},
	)
}

func (a *app) grantCommands() *cobra.Command {
	space := flag{name: "space=target_id", kind: names.Space, help: "on this `SPACE`"}
	channel := flag{name: "channel=target_id", kind: names.Channel, help: "on this `CHANNEL`"}
	var create *cobra.Command
	create = a.command(op{
		use: "create HANDLE LEVEL", short: "Let a user, app or agent read, write or trigger", long: "It replaces the grant that they had there.",
		method: v1.GrantService_CreateGrant_FullMethodName, args: "subject_id level",
		flags: []flag{
			channel, space, {name: "instance=target_kind", value: "instance", help: "on everything"},
			{name: "manage=capabilities", value: "manage", help: "also let them manage channels, webhooks and grants there"},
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
			use: "list [TARGET]", short: "List who has access to a space or channel, or every grant", method: v1.GrantService_ListGrants_FullMethodName,
			args: "target_id", columns: "id subject.handle level capabilities target_kind target_id",
			flags: []flag{{name: "for=subject_id", help: "only the grants of this `HANDLE`"}},
		},
		op{use: "get GRANT", short: "Show a grant", method: v1.GrantService_GetGrant_FullMethodName, args: "grant_id"},
		op{
			use: "delete GRANT", short: "Take a grant back", method: v1.GrantService_DeleteGrant_FullMethodName, args: "grant_id", done: "Deleted.",
			example: "  bothy grant delete sam/alerts\n  bothy grant delete robin/instance",
		},
	)
	cmd.AddCommand(create)
	return cmd
}
