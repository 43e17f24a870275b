package embedded

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	pinned "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	// rootCache replaces root's own cache folder, which the account that PostgreSQL runs as cannot enter.
	rootCache = "/var/cache/bothy-postgres"
	// withoutDownload ends each error of a download.
	withoutDownload = "install PostgreSQL, put its bin folder on PATH, or set database.url"
)

var (
	releases = map[int]pinned.PostgresVersion{15: pinned.V15, 16: pinned.V16, 17: pinned.V17, 18: pinned.V18}
	// downloads checks each archive against a pinned checksum, and unpacks it into a cache under a file lock, so
	// processes that start together share one download.
	downloads = newProvider()
)

func newProvider() pinned.DownloadProvider {
	if os.Geteuid() == 0 {
		return pinned.DownloadProvider{CacheDir: rootCache}
	}
	return pinned.DownloadProvider{}
}

// download returns the folder with the programs of a major version, which it fetches unless they are cached.
func download(ctx context.Context, major int) (string, error) {
	got, err := downloads.Acquire(ctx, pinned.BinaryRequest{Version: releases[major], GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", fmt.Errorf("no PostgreSQL %d is installed and the download failed (%w); %s", major, err, withoutDownload)
	}
	// The lease only guards against pruning the cache, which Bothy never does.
	defer func() { _ = got.Release() }()

	if os.Geteuid() == 0 {
		// The cache's lock files stay private, or any user could hold one and block the start.
		if err := os.Chmod(downloads.CacheDir, 0o755); err != nil {
			return "", err
		}
		if err := openToAll(filepath.Dir(got.Dir)); err != nil {
			return "", err
		}
	}

	// The dynamic loader's own complaint is cryptic, or a mere "no such file" if the loader is missing.
	dir := filepath.Join(got.Dir, "bin")
	if output, err := exec.CommandContext(ctx, filepath.Join(dir, "postgres"), "--version").CombinedOutput(); err != nil {
		return "", fmt.Errorf("the downloaded PostgreSQL %d does not run here: on Linux it needs glibc 2.36 or later, or Alpine with musl 1.2.4 or later; %s (%w %s)",
			major, withoutDownload, err, bytes.TrimSpace(output))
	}
	return dir, nil
}

// openToAll lets everyone read and run what the owner can.
func openToAll(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		owner := info.Mode().Perm() & 0o500
		return os.Chmod(path, info.Mode().Perm()|owner>>3|owner>>6)
	})
}
