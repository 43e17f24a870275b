package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"example.com/bothy/cmd/bothy/internal/input"
	v1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/instance"
)

func unauthenticated(format string, args ...any) error {
	return fault.New(fault.Unauthenticated, fmt.Sprintf(format, args...))
}

// authorized makes a call with the token. It retries once after signing in, and once after a step-up.
func (c *Client) authorized(ctx context.Context, call func(context.Context) error) error {
	err := unauthenticated("There is no token.")
	if c.token != "" {
		err = call(Bearer(ctx, c.token))
	}
	if fault.Is(err, fault.Unauthenticated) {
		if err = c.renew(ctx); err == nil {
			err = call(Bearer(ctx, c.token))
		}
	}
	if fault.Is(err, fault.StepUpRequired) {
		if err = c.stepUp(ctx); err == nil {
			err = call(Bearer(ctx, c.token))
		}
	}
	return err
}

// renew replaces a missing or rejected token. That works without a prompt only for the local server's owner.
func (c *Client) renew(ctx context.Context) error {
	switch {
	case c.source == loginFile:
		return unauthenticated("Your login at %s has ended. Run bothy login.", c.Addr())
	case c.source == "" && c.token != "":
		return unauthenticated("The server at %s does not accept this token. Check BOTHY_TOKEN.", c.Addr())
	case c.source == "":
		return unauthenticated("You are not signed in at %s. Run bothy login, or set BOTHY_TOKEN.", c.Addr())
	}
	password, err := input.Text(ctx, c.passwordFile)
	if err != nil {
		return unauthenticated("You are not signed in, and cannot read %s. Run bothy login, set BOTHY_TOKEN, "+
			"or for a server on this machine start it and give this command the same BOTHY_CONFIG.", c.passwordFile)
	}
	err = c.signIn(ctx, instance.OwnerHandle, secret.Text(password))
	if fault.Is(err, fault.Unauthenticated) {
		return unauthenticated("Signing in at %s with %s failed: %s Run bothy login.", c.Addr(), c.passwordFile, fault.From(err).Detail)
	}
	if err == nil {
		_ = ownerSessionFile.save(c.endpoint, c.token) // Without it, the next command signs in again.
	}
	return err
}

func (c *Client) signIn(ctx context.Context, handle string, password secret.Text) error {
	return c.withCode(ctx, func(code secret.Text) error {
		session, err := v1.NewSessionServiceClient(c).CreateSession(ctx,
			&v1.CreateSessionRequest{Handle: handle, Password: password.Reveal(), TotpCode: code.Reveal()})
		if err == nil {
			c.token = secret.Text(session.GetToken())
		}
		return err
	})
}

// withCode calls try without a TOTP code, and again with one if the server requires it.
func (c *Client) withCode(ctx context.Context, try func(code secret.Text) error) error {
	if err := try(""); err == nil || fault.From(err).Reason != identity.TOTPRequired {
		return err
	}
	code, err := c.readSecret(ctx, "BOTHY_TOTP_CODE", "Code from your authenticator")
	if err != nil {
		return err
	}
	return try(code)
}

// readSecret returns a secret from the environment or the terminal.
func (c *Client) readSecret(ctx context.Context, variable, question string) (secret.Text, error) {
	if value := os.Getenv(variable); value != "" {
		return secret.Text(value), nil
	}
	if !c.Unattended {
		if answer, err := input.AskSecret(ctx, question); !errors.Is(err, input.ErrNoTerminal) {
			return answer, err
		}
	}
	return "", unauthenticated("%s: there is no terminal to ask on. Set %s.", question, variable)
}

// stepUp confirms the password for a sensitive call. The call that required it has already validated the session.
func (c *Client) stepUp(ctx context.Context) error {
	if !isSession(c.token) {
		return fault.New(fault.StepUpRequired, "This needs a password, which an API token cannot give. Unset BOTHY_TOKEN and run bothy login.")
	}
	try := func(password secret.Text) error {
		return c.withCode(ctx, func(code secret.Text) error {
			_, err := v1.NewSessionServiceClient(c).StepUp(ctx, &v1.StepUpRequest{Password: password.Reveal(), TotpCode: code.Reveal()})
			return err
		})
	}
	if c.passwordFile != "" { // The owner may have removed the file, or changed the password since.
		if password, err := input.Text(ctx, c.passwordFile); err == nil {
			if err := try(secret.Text(password)); !fault.Is(err, fault.Unauthenticated) {
				return err
			}
		}
	}
	password, err := c.readSecret(ctx, "BOTHY_PASSWORD", "Confirm your password")
	if err != nil {
		return err
	}
	return try(password)
}

func isSession(token secret.Text) bool { return strings.HasPrefix(token.Reveal(), "bothy_ses_") }

// Check validates the server's address, so that a command can fail before it asks for a password.
func (c *Client) Check() error { return c.connect() }

// Login signs in and saves the session.
func (c *Client) Login(ctx context.Context, handle string, password secret.Text) (*v1.Me, error) {
	if err := c.signIn(ctx, handle, password); err != nil {
		return nil, err
	}
	return c.LoginWithToken(ctx, c.token)
}

// LoginWithToken saves a token as the login, if the server accepts it.
func (c *Client) LoginWithToken(ctx context.Context, token secret.Text) (*v1.Me, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	c.token, c.source, c.passwordFile = token, "", ""
	me, err := v1.NewSessionServiceClient(c).GetMe(ctx, &v1.GetMeRequest{})
	if fault.Is(err, fault.Unauthenticated) {
		return nil, unauthenticated("The server at %s does not accept this token.", c.Addr())
	}
	if err != nil {
		return nil, err
	}
	return me, loginFile.save(c.endpoint, token)
}

// Logout removes the saved token, even if the server is unreachable, and ends it on the server if it is a
// session. An API token is not revoked, since it may be in use elsewhere.
func (c *Client) Logout(ctx context.Context) error {
	if err := c.connect(); err != nil || c.token == "" {
		return err
	}
	if c.source == "" {
		return input.Invalidf("BOTHY_TOKEN is set. Unset it first, or end that token with bothy token revoke.")
	}
	if err := c.source.remove(); err != nil || !isSession(c.token) {
		return err
	}
	_, err := v1.NewSessionServiceClient(c).DeleteSession(ctx, &v1.DeleteSessionRequest{})
	if fault.Is(err, fault.Unauthenticated) {
		return nil
	}
	if err != nil {
		c.Warn("The login is forgotten here, but the server has not ended the session.")
	}
	return err
}
