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

// ErrNoTerminal says that there is nobody to ask.
var ErrNoTerminal = errors.New("there is no terminal to ask on")

// Piped reports whether standard input comes from something other than a person.
func Piped() bool { return !term.IsTerminal(int(os.Stdin.Fd())) }

// Ask asks on the terminal, even if standard input and output lead elsewhere.
func Ask(ctx context.Context, question string) (string, error) {
	answer, err := ask(ctx, question, readLine)
	return strings.TrimSpace(answer), err
}

// Line reads an answer from standard input, be that a person or a pipe.
func Line(ctx context.Context) (string, error) {
	answer, err := unlessInterrupted(ctx, func() ([]byte, error) { return readLine(os.Stdin) })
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
	answer, err := unlessInterrupted(ctx, func() ([]byte, error) { return read(tty) })
	if ctx.Err() != nil { // The read is left behind, and with it the echo that it turned off.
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
		err = Mistake("%s: give it as one line on standard input, or run this on a terminal.", question)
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
		err = Mistake("The two passwords differ.")
	}
	return password, err
}
