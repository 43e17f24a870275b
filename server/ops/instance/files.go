package instance

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"example.com/bothy/server/base/secret"
)

// Files says where a node keeps its secrets.
type Files struct {
	DataDir              string
	PepperRef, MasterRef string
}

// slot is the place of one key: the setting that names it, and the reference in that setting.
type slot struct{ setting, ref string }

func (f Files) pepper() slot { return slot{pepperSetting, f.PepperRef} }
func (f Files) master() slot { return slot{masterSetting, f.MasterRef} }

func pathOf(fileRef string) string { return strings.TrimPrefix(fileRef, "file:") }

// Accept checks that keys can become this node's without displacing any, and returns the function that
// stores those that are not there yet.
func (f Files) Accept(keys Keys) (store func() error, err error) {
	missing := map[string]secret.Key{}
	for _, want := range []struct {
		slot
		key secret.Key
	}{{f.pepper(), keys.Pepper}, {f.master(), keys.Master}} {
		switch found, loadErr := secret.Load(want.ref); {
		case errors.Is(loadErr, fs.ErrNotExist):
			missing[pathOf(want.ref)] = want.key
		case loadErr != nil:
			err = errors.Join(err, fmt.Errorf("%s: %w", want.setting, loadErr))
		case found != want.key:
			err = errors.Join(err, fmt.Errorf("%s: %s holds another secret", want.setting, want.ref))
		}
	}
	return func() error {
		for path, key := range missing {
			if err := writeSecret(f.DataDir, path, key.Hex()); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func writeFile(dataDir, name string, text secret.Text) error {
	return writeSecret(dataDir, filepath.Join(dataDir, name), text)
}

func writeSecret(dataDir, path string, text secret.Text) error {
	if err := secret.WriteFile(path, text); err != nil {
		return err
	}
	return handOver(dataDir, path)
}

// handOver gives a file that root has written to the owner of dir, who is the one that must read it.
func handOver(dir, path string) error {
	info, err := os.Stat(dir)
	if os.Geteuid() != 0 || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return os.Lchown(path, int(owner.Uid), int(owner.Gid))
}
