package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// The major versions that Bothy supports.
const (
	oldestMajor = 15
	newestMajor = 18
)

var (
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
	return download(ctx, major)
}

func supported(major int) bool { return oldestMajor <= major && major <= newestMajor }

// inspect returns the real folder and the major version of the server in place, or 0. It follows
// symbolic links, since a folder on PATH often links to only some of the programs.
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
