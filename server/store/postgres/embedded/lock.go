package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// ErrInUse means that another process runs the database of this data_dir.
var ErrInUse = errors.New("in use by another Bothy process")

// lockDataDir makes dir if need be and takes it for this process.
func lockDataDir(ctx context.Context, dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w; set data_dir to a folder that this user can write", err)
	}
	// A predecessor that was killed a moment ago may not have lost its lock yet.
	ctx, cancel := context.WithTimeoutCause(ctx, time.Second,
		fmt.Errorf("data_dir %s is %w; stop that one, or give this one another data_dir", dir, ErrInUse))
	defer cancel()
	return lock(ctx, dir, func() {})
}

// lock waits for an exclusive lock on the folder dir, calling blocked whenever it is taken. The
// kernel frees the lock when the last copy of the descriptor closes, so it is never stale.
func lock(ctx context.Context, dir string, blocked func()) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	err = poll(ctx, func() (bool, error) {
		switch err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case errors.Is(err, syscall.EWOULDBLOCK):
			blocked()
			return false, nil
		case err != nil:
			return false, fmt.Errorf("lock %s: %w", dir, err)
		}
		return true, nil
	})
	if err != nil {
		_ = folder.Close()
		return nil, err
	}
	return folder, nil
}

// unlock frees the lock at once, even while a child between fork and exec has a copy of it.
func unlock(folder *os.File) error {
	return errors.Join(syscall.Flock(int(folder.Fd()), syscall.LOCK_UN), folder.Close())
}
