package remote

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/bothy/server/base/secret"
)

// File is the name of a file in the client's configuration folder.
type File string

// The owner's automatic session has its own file, so that it never overwrites an explicit login.
const (
	loginFile        File = "login.json"
	ownerSessionFile File = "owner-session.json"
)

// Path returns where the file is.
func (f File) Path() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "bothy", string(f)), err
}

// login is a token and the only server that it may be sent to.
type login struct {
	endpoint
	Token string `json:"token"`
}

// load returns the zero login if there is none.
func (f File) load() (l login, _ error) {
	path, noHome := f.Path()
	content, err := os.ReadFile(path)
	if noHome != nil || errors.Is(err, fs.ErrNotExist) {
		return l, nil //nolint:nilerr // A user without a home has saved nothing.
	}
	if err == nil {
		err = json.Unmarshal(content, &l)
	}
	if err != nil {
		return login{}, fmt.Errorf("read the saved login: %w. Remove %s and sign in again", err, path)
	}
	return l, nil
}

func (f File) save(e endpoint, token secret.Text) error {
	path, err := f.Path()
	if err != nil {
		return fmt.Errorf("save the login: %w", err)
	}
	content, _ := json.Marshal(login{e, token.Reveal()}) // Strings and booleans cannot fail.
	return secret.WriteFile(path, secret.Text(content))
}

func (f File) remove() error {
	path, err := f.Path()
	if err != nil {
		return err
	}
	return os.Remove(path)
}
