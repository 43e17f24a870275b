package input

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"example.com/bothy/server/base/secret"
)

// ErrNoTerminal is returned by a prompt when the process has no controlling terminal.
var ErrNoTerminal = errors.New("there is no terminal to ask on")

// Piped reports whether standard input is not a terminal.
func Piped() bool { return !term.IsTerminal(int(os.Stdin.Fd())) }

// Ask prompts on the controlling terminal, even if standard input and output are redirected.
func Ask(ctx context.Context, question string) (string, error) {
	answer, err := ask(ctx, question, readLine)
	return strings.TrimSpace(answer), err
}

// Line reads one line from standard input.
func Line(ctx context.Context) (string, error) {
	answer, err := interruptible(ctx, func() ([]byte, error) { return readLine(os.Stdin) })
	return strings.TrimSpace(string(answer)), err
}

func readLine(from *os.File) ([]byte, error) { return bufio.NewReader(from).ReadBytes('\n') }

// AskSecret is [Ask] without an echo.
func AskSecret(ctx context.Context, question string) (secret.Text, error) {
	answer, err := ask(ctx, question, func(tty *os.File) ([]byte, error) {
		defer fmt.Fprintln(tty)
		return term.ReadPassword(int(tty.Fd()))
	})
	return secret.Text(answer), err
}

func ask(ctx context.Context, question string, read func(*os.File) ([]byte, error)) (string, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", ErrNoTerminal
	}
	defer tty.Close()
	before, err := term.GetState(int(tty.Fd()))
	if err != nil {
		return "", ErrNoTerminal
	}
	fmt.Fprintf(tty, "%s: ", question)
	answer, err := interruptible(ctx, func() ([]byte, error) { return read(tty) })
	if ctx.Err() != nil { // The abandoned read will not turn the echo back on.
		_ = term.Restore(int(tty.Fd()), before)
		fmt.Fprintln(tty)
	}
	return string(answer), err
}

// Secret reads a secret from standard input if that is piped, and asks for it otherwise.
func Secret(ctx context.Context, question string) (secret.Text, error) {
	if !Piped() {
		return AskSecret(ctx, question)
	}
	text, err := Text(ctx, Stdin)
	if err == nil && (text == "" || strings.Contains(text, "\n")) {
		err = Invalidf("%s: give it as one line on standard input, or run this on a terminal.", question)
	}
	return secret.Text(text), err
}

// NewPassword is [Secret] for a password that is being chosen, which a person types twice.
func NewPassword(ctx context.Context) (secret.Text, error) {
	password, err := Secret(ctx, "New password")
	if err != nil || Piped() {
		return password, err
	}
	again, err := AskSecret(ctx, "The same again")
	if err == nil && again != password {
		err = Invalidf("The two passwords differ.")
	}
	return password, err
}
