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

// authorized makes a call with the token, and once more each after signing in and after stepping up.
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

// renew replaces a token that is missing or refused, which only this machine's owner can do unasked.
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

// withCode repeats prove with a TOTP code, if the server wants one.
func (c *Client) withCode(ctx context.Context, prove func(code secret.Text) error) error {
	if err := prove(""); err == nil || fault.From(err).Reason != identity.TOTPRequired {
		return err
	}
	code, err := c.obtain(ctx, "BOTHY_TOTP_CODE", "Code from your authenticator")
	if err != nil {
		return err
	}
	return prove(code)
}

// obtain returns a secret from the environment or the terminal.
func (c *Client) obtain(ctx context.Context, variable, question string) (secret.Text, error) {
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

// stepUp proves the user's presence again. It follows another call, which has settled the session.
func (c *Client) stepUp(ctx context.Context) error {
	if !isSession(c.token) {
		return fault.New(fault.StepUpRequired, "This needs a password, which an API token cannot give. Unset BOTHY_TOKEN and run bothy login.")
	}
	prove := func(password secret.Text) error {
		return c.withCode(ctx, func(code secret.Text) error {
			_, err := v1.NewSessionServiceClient(c).StepUp(ctx, &v1.StepUpRequest{Password: password.Reveal(), TotpCode: code.Reveal()})
			return err
		})
	}
	if c.passwordFile != "" { // The owner may have removed the file, or changed the password since.
		if password, err := input.Text(ctx, c.passwordFile); err == nil {
			if err := prove(secret.Text(password)); !fault.Is(err, fault.Unauthenticated) {
				return err
			}
		}
	}
	password, err := c.obtain(ctx, "BOTHY_PASSWORD", "Confirm your password")
	if err != nil {
		return err
	}
	return prove(password)
}

func isSession(token secret.Text) bool { return strings.HasPrefix(token.Reveal(), "bothy_ses_") }

// Check fails if the server's address will not do, so that nobody types a password in vain.
func (c *Client) Check() error { return c.connect() }

// Login signs in and saves the session.
func (c *Client) Login(ctx context.Context, handle string, password secret.Text) (*v1.Me, error) {
	if err := c.signIn(ctx, handle, password); err != nil {
		return nil, err
	}
	return c.Adopt(ctx, c.token)
}

// Adopt saves a token as the login, if the server accepts it.
func (c *Client) Adopt(ctx context.Context, token secret.Text) (*v1.Me, error) {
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

// Logout forgets the saved token, and ends it if it is a session. An API token may be in use elsewhere.
func (c *Client) Logout(ctx context.Context) error {
	if err := c.connect(); err != nil || c.token == "" {
		return err
	}
	if c.source == "" {
		return input.Mistake("BOTHY_TOKEN is set. Unset it first, or end that token with bothy token revoke.")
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
