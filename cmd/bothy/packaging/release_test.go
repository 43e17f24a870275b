//go:build extended

package packaging

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"example.com/bothy/server/ops/config"
)

const (
	repository  = "../../.."
	version     = "1.2.3-rc.1"
	archiveName = "bothy_" + version + "_" + runtime.GOOS + "_" + runtime.GOARCH
)

// dist is where the release is built and its archive unpacked, once for all tests.
var dist string

func TestMain(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(dist)
}

var makeDist = sync.OnceValue(func() (err error) {
	if dist, err = os.MkdirTemp("", "bothy-dist-"); err != nil {
		return err
	}
	// With cgo as the tests have it, the build cache serves.
	cgo, err := output(exec.Command("go", "env", "CGO_ENABLED"))
	if err != nil {
		return err
	}
	_, err = output(exec.Command("make", "-C", repository, "dist", "VERSION=v"+version, "DIST="+dist,
		"PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "CGO_ENABLED="+strings.TrimSpace(cgo)))
	if err != nil {
		return err
	}
	_, err = output(exec.Command("tar", "-C", dist, "-xpzf", filepath.Join(dist, archiveName+".tar.gz")))
	return errors.Join(err, os.Chmod(dist, 0o755))
})

// released returns the binary in the release archive.
func released(t *testing.T) string {
	t.Helper()
	check(t, makeDist())
	return filepath.Join(dist, archiveName, "bothy")
}

func shell(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := output(exec.Command(program, args...))
	check(t, err)
	return out
}

func TestTheArchiveRuns(t *testing.T) {
	t.Parallel()
	h := ordinaryHost(t, released(t))
	archive := archiveName + ".tar.gz"
	wantText(t, read(t, filepath.Join(dist, "SHA256SUMS")), fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, filepath.Join(dist, archive)))), archive))
	for _, file := range []string{"completions/bothy.bash", "completions/bothy.zsh", "completions/bothy.fish", "docs/operations.md"} {
		wantText(t, read(t, filepath.Join(dist, archiveName, file)), "bothy")
	}
	wantText(t, h.run("--version"), version)
	h.mainJob()
}

func TestGoInstallFromAFreshCloneRuns(t *testing.T) {
	t.Parallel()
	clone, bin := filepath.Join(t.TempDir(), "bothy"), openDir(t)
	shell(t, "git", "clone", "--quiet", repository, clone)
	install := exec.Command("go", "install", "./cmd/bothy")
	install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+bin)
	_, err := output(install)
	check(t, errors.Join(err, os.RemoveAll(clone), os.Chmod(filepath.Join(bin, "bothy"), 0o755)))
	ordinaryHost(t, filepath.Join(bin, "bothy")).mainJob()
}

// No engine is needed to see that the image's settings are ones that Bothy starts with.
func TestTheImageHasValidSettings(t *testing.T) {
	dockerfile := read(t, "Dockerfile")
	var env []string
	for _, line := range regexp.MustCompile(`(?m)^ENV (.*)$`).FindAllStringSubmatch(dockerfile, -1) {
		env = append(env, line[1])
	}
	cfg, err := config.Load("", env)
	check(t, err)
	goVersion := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(read(t, repository+"/go.mod"))[1]
	wantText(t, dockerfile, "FROM golang:"+goVersion+" ", "VOLUME "+cfg.DataDir, "http://"+cfg.Server.InternalListenAddr+"/readyz")
	wantText(t, read(t, "compose.yaml"), "data:"+cfg.DataDir)
}
