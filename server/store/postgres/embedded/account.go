package embedded

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// account is who PostgreSQL runs as. It is nil for an ordinary user, who runs it as themselves.
type account struct{ uid, gid uint32 }

// accountFor chooses an account when Bothy runs as root, which PostgreSQL refuses to. It prefers the owner of
// dataDir, so that one start through sudo does not lock that user out.
func accountFor(dataDir string) (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	if owner, err := ownerOf(dataDir); err != nil || owner.uid != 0 {
		return &owner, err
	}
	for _, name := range []string{"postgres", "_postgres", "nobody"} {
		if found, err := user.Lookup(name); err == nil {
			// The nobody of macOS is -2.
			uid, uidErr := strconv.ParseInt(found.Uid, 10, 64)
			gid, gidErr := strconv.ParseInt(found.Gid, 10, 64)
			return &account{uint32(uid), uint32(gid)}, errors.Join(uidErr, gidErr)
		}
	}
	return nil, errors.New("it does not run as root, and there is no account postgres or nobody; add one, run Bothy as an ordinary user, or set database.url")
}

func ownerOf(path string) (account, error) {
	info, err := os.Stat(path)
	if err != nil {
		return account{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return account{stat.Uid, stat.Gid}, nil
}

// adopt makes the account the owner of dir and its contents, for a folder that root has created or copied.
func (a *account) adopt(dir string) error {
	if a == nil {
		return nil
	}
	if owner, err := ownerOf(dir); err != nil || owner.uid == a.uid {
		return err
	}
	// os.Root keeps a symbolic link that the account has planted from leading outside of dir.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		return root.Lchown(path, int(a.uid), int(a.gid))
	})
	if err != nil {
		return err
	}
	// The top comes last, so that an interrupted walk is repeated.
	return root.Lchown(".", int(a.uid), int(a.gid))
}

// command runs a program as the account, without Bothy's environment, which may hold secrets. Its own
// process group keeps the terminal's Ctrl-C from stopping it before Bothy has drained.
func (a *account) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC", "PATH=/usr/bin:/bin", "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if a != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: a.uid, Gid: a.gid}
	}
	return cmd
}
