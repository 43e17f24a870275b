package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The folders of data_dir: home belongs to PostgreSQL's account and holds the other two.
const (
	homeName    = "postgres"
	clusterName = "data"
	// draftName is a cluster that is being created. It is renamed once it is complete.
	draftName = "data.new"
)

// cluster is a PostgreSQL data folder, with the programs and the account that run it.
type cluster struct {
	Options
	binDir  string
	account *account
}

// prepare returns the cluster in data_dir, making it if there is none. It changes nothing until it
// has programs of the right version.
func prepare(ctx context.Context, opts Options) (*cluster, error) {
	c := &cluster{Options: opts}
	major, err := c.major()
	if err != nil {
		return nil, err
	}
	if c.binDir, err = findBinaries(ctx, major, c.Logger); err != nil {
		if major != 0 {
			err = fmt.Errorf("%s was made by PostgreSQL %d and is left untouched: %w. To change versions, run `bothy backup` with the old one and `bothy restore` into an empty data_dir", c.dir(), major, err)
		}
		return nil, err
	}
	if c.account, err = accountFor(c.DataDir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.home(), 0o700); err != nil {
		return nil, err
	}
	if err := c.account.adopt(c.home()); err != nil {
		return nil, err
	}
	// The socket asks for no password, and a copy or a volume mount may have loosened the permissions.
	if err := os.Chmod(c.home(), 0o700); err != nil {
		return nil, fmt.Errorf("%w; run Bothy as the owner of data_dir", err)
	}
	if major == 0 {
		return c, c.create(ctx)
	}
	return c, c.closeToOthers()
}

func (c *cluster) home() string { return filepath.Join(c.DataDir, homeName) }
func (c *cluster) dir() string  { return ClusterDir(c.DataDir) }

// closeToOthers restores the mode that PostgreSQL insists on, following no link out of home.
func (c *cluster) closeToOthers() error {
	home, err := os.OpenRoot(c.home())
	if err != nil {
		return err
	}
	defer home.Close()
	return home.Chmod(clusterName, 0o700)
}

// major is the version that made the cluster, or 0 if there is no cluster.
func (c *cluster) major() (int, error) {
	if _, err := os.Lstat(c.dir()); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	data, err := os.ReadFile(filepath.Join(c.dir(), "PG_VERSION"))
	if errors.Is(err, fs.ErrPermission) {
		return 0, fmt.Errorf("%w; run Bothy as the owner of data_dir", err)
	}
	text, _, _ := strings.Cut(strings.TrimSpace(string(data)), ".")
	if major, _ := strconv.Atoi(text); major > 0 {
		return major, nil
	}
	return 0, fmt.Errorf("%s has no readable PG_VERSION and is left untouched; restore a backup, or move it away to start afresh", c.dir())
}

// create makes the cluster under another name first, so that an interruption leaves only a draft.
func (c *cluster) create(ctx context.Context) error {
	c.Logger.Info("creating the embedded PostgreSQL", "dir", c.dir(), "programs", c.binDir)
	home, err := c.claim(ctx)
	if err != nil {
		return err
	}
	defer home.Close()
	draft := filepath.Join(c.home(), draftName)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}

	// The C locale sorts the same after any upgrade of the system's libraries.
	initdb := c.command(ctx, home, "initdb", "-D", c.path(draftName), "--username", name,
		"--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C", "--data-checksums", "--no-instructions")
	if c.Settings["fsync"] == "off" {
		initdb.Args = append(initdb.Args, "--no-sync")
	}
	configure := c.command(ctx, home, "postgres", append([]string{"--single", "-D", c.path(draftName), "-c", "exit_on_error=on"}, c.arguments()...)...)
	configure.Args = append(configure.Args, "postgres")
	configure.Stdin = strings.NewReader(firstStatements)
	for _, cmd := range []*exec.Cmd{initdb, configure} {
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		if output, err := cmd.CombinedOutput(); err != nil {
			return errors.Join(ctx.Err(), fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), c.explain(err), output))
		}
	}
	if err := os.Rename(draft, c.dir()); err != nil {
		return err
	}
	return home.Sync()
}

// claim locks home once no PostgreSQL process of an earlier start is left in it. A postmaster that
// has outlived its Bothy is asked to stop.
func (c *cluster) claim(ctx context.Context) (*os.File, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute,
		fmt.Errorf("processes of an earlier start still use %s; end them and start again", c.home()))
	defer cancel()
	asked := false
	return lock(ctx, c.home(), func() {
		if pid := c.readPIDFile().pid; !asked && pid > 1 {
			asked = true
			c.Logger.Info("waiting for the PostgreSQL of an earlier start to end", "pid", pid)
			// The account can write any process id into the file, so send the signal as the account and not as root.
			_ = c.account.command(ctx, "/bin/sh", "-c", `kill -INT "$0"`, strconv.Itoa(pid)).Run()
		}
	})
}

// command runs one of PostgreSQL's programs, which inherits the lock on home as descriptor 3.
func (c *cluster) command(ctx context.Context, home *os.File, program string, args ...string) *exec.Cmd {
	cmd := c.account.command(ctx, filepath.Join(c.binDir, program), args...)
	cmd.ExtraFiles = []*os.File{home}
	return cmd
}

// path names a folder of home for those programs. For another account it goes through the inherited
// descriptor, because that account may not enter data_dir or the folders above it.
func (c *cluster) path(folder string) string {
	if c.account != nil && runtime.GOOS == "linux" {
		return filepath.Join("/proc/self/fd/3", folder)
	}
	return filepath.Join(c.home(), folder)
}

// explain adds the likely cause to a failure under root.
func (c *cluster) explain(err error) error {
	if c.account == nil || runtime.GOOS == "linux" && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return fmt.Errorf("%w (under root, PostgreSQL runs as user %d, who must be able to reach %s and, except on Linux, data_dir)", err, c.account.uid, c.binDir)
}
