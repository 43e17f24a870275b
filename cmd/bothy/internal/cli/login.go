package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/bothy/cmd/bothy/internal/input"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/secret"
)

func (a *app) loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [HANDLE]",
		Short: "Sign in and remember the server",
		Long: `Sign in and remember the server.

The password comes from BOTHY_PASSWORD, from standard input or from a prompt, and
a TOTP code from BOTHY_TOTP_CODE or a prompt. On the server's own machine, whoever
can read its owner-password file needs no login.`,
		Example:           "  bothy login alex --server bothy.example.com:8090\n  bothy login --server bothy.example.com:8090 --with-token < token.txt",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	withToken := cmd.Flags().Bool("with-token", false, "save an API token, read from standard input or a prompt")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.api.Check(); err != nil {
			return err
		}
		login := a.loginWithPassword
		if *withToken {
			login = a.loginWithToken
		}
		me, err := login(cmd.Context(), strings.Join(args, ""))
		if err != nil {
			return err
		}
		if os.Getenv("BOTHY_TOKEN") != "" {
			warn("This login is not used while BOTHY_TOKEN is set.")
		}
		if a.out.JSON {
			return a.out.Object(me)
		}
		a.info("Signed in at %s as %s.", a.api.Addr(), me.GetHandle())
		return nil
	}
	return cmd
}

func (a *app) loginWithPassword(ctx context.Context, handle string) (_ *v1.Me, err error) {
	if handle == "" {
		if handle, err = input.Ask(ctx, "Handle"); errors.Is(err, input.ErrNoTerminal) {
			err = input.Invalidf("Say who you are: bothy login HANDLE.")
		}
	}
	password := secret.Text(os.Getenv("BOTHY_PASSWORD"))
	if err == nil && password == "" {
		password, err = input.Secret(ctx, "Password")
	}
	if err != nil {
		return nil, err
	}
	return a.api.Login(ctx, strings.TrimPrefix(handle, "@"), password)
}

func (a *app) loginWithToken(ctx context.Context, argument string) (*v1.Me, error) {
	if argument != "" {
		return nil, input.Invalidf("With --with-token there is no argument. The token comes from standard input.")
	}
	token, err := input.Secret(ctx, "Token")
	if err != nil {
		return nil, err
	}
	return a.api.LoginWithToken(ctx, secret.Text(strings.TrimSpace(token.Reveal())))
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "End the session and forget the server", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.api.Logout(cmd.Context())
			if err == nil {
				a.info("Signed out.")
			}
			return err
		},
	}
}

func (a *app) whoamiCommand() *cobra.Command {
	return a.command(op{
		name: "whoami", short: "Show who you are to the server", method: v1.SessionService_GetMe_FullMethodName,
		after: with(func(context.Context, *v1.Me) error {
			a.info("\nThe server is %s.", a.api.Addr())
			return nil
		}),
	})
}

// defaultToMe puts the caller's id in a field that is empty.
func (a *app) defaultToMe(ctx context.Context, id *string) error {
	if *id != "" {
		return nil
	}
	me, err := v1.NewSessionServiceClient(a.api).GetMe(ctx, &v1.GetMeRequest{})
	*id = me.GetId()
	return err
}
