package embedded

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"

	pinned "github.com/fergusstrange/embedded-postgres/v2"
)

// The major versions that Bothy supports.
const (
	oldestMajor = 15
	newestMajor = 18
)

var (
	releases = map[int]pinned.PostgresVersion{15: pinned.V15, 16: pinned.V16, 17: pinned.V17, 18: pinned.V18}
	// usualPlaces are those of Debian, Red Hat, Homebrew and Postgres.app.
	usualPlaces = []string{
		"/usr/lib/postgresql/%d/bin",
		"/usr/pgsql-%d/bin",
		"/opt/homebrew/opt/postgresql@%d/bin",
		"/usr/local/opt/postgresql@%d/bin",
		"/Applications/Postgres.app/Contents/Versions/%d/bin",
	}
	versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)
)

// FindBinaries returns the folder that holds postgres and initdb of a major version: from PATH, else
// from the usual places, else from a pinned download that is then cached. With major 0 any supported
// version will do: the first on PATH, else the newest.
func FindBinaries(ctx context.Context, major int) (dir string, err error) {
	return findBinaries(ctx, major, slog.New(slog.DiscardHandler))
}

func findBinaries(ctx context.Context, major int, logger *slog.Logger) (string, error) {
	if major != 0 && !supported(major) {
		return "", fmt.Errorf("this Bothy supports PostgreSQL %d to %d, not %d", oldestMajor, newestMajor, major)
	}
	places := filepath.SplitList(os.Getenv("PATH"))
	for m := newestMajor; m >= oldestMajor; m-- {
		for _, pattern := range usualPlaces {
			places = append(places, fmt.Sprintf(pattern, m))
		}
	}
	for _, place := range places {
		if dir, found := inspect(ctx, place); supported(found) && (major == 0 || found == major) {
			return dir, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if major == 0 {
		major = newestMajor
	}
	logger.Info("PostgreSQL is not installed; using a download, which is fetched once", "version", major)
	provider := pinned.DownloadProvider{}
	if os.Geteuid() == 0 {
		// Root's own cache is closed to the account that PostgreSQL runs as.
		provider.CacheDir = "/var/cache/bothy-postgres"
	}
	return download(ctx, provider, major)
}

func supported(major int) bool { return oldestMajor <= major && major <= newestMajor }

// inspect returns the real folder and the major version of the server in place, or 0. It follows
// links, since PATH often has some of the programs and not the rest.
func inspect(ctx context.Context, place string) (dir string, major int) {
	program, err := filepath.EvalSymlinks(filepath.Join(place, "postgres"))
	if err != nil || !filepath.IsAbs(place) {
		return "", 0
	}
	dir = filepath.Dir(program)
	if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil {
		return "", 0
	}
	version, _ := exec.CommandContext(ctx, program, "--version").Output()
	if match := versionPattern.FindSubmatch(version); match != nil {
		major, _ = strconv.Atoi(string(match[1]))
	}
	return dir, major
}

func download(ctx context.Context, provider pinned.DownloadProvider, major int) (string, error) {
	got, err := provider.Acquire(ctx, pinned.BinaryRequest{Version: releases[major], GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", fmt.Errorf("no PostgreSQL %d is installed and the download failed (%w); install it, put its bin folder on PATH, or set database.url", major, err)
	}
	// The lease guards against pruning, which Bothy never does.
	defer func() { _ = got.Release() }()
	if provider.CacheDir != "" {
		err = openToAll(provider.CacheDir)
	}
	return filepath.Join(got.Dir, "bin"), err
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
