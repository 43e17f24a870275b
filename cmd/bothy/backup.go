package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/bothy/server"
	"example.com/bothy/server/ops/backup"
)

// standardStream stands for standard input or output in place of a file.
const standardStream = "-"

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the database and the secrets to one archive",
		Long: "Write the database and the two secrets to one archive, or with - to standard output. Run it on the server's " +
			"machine; the server may be running. The archive is not encrypted. It replaces an earlier backup in FILE once it is whole.",
		Example: "  bothy backup bothy.tar.gz\n  bothy backup - | age -R recipients.txt > bothy.tar.gz.age",
		Args:    cobra.ExactArgs(1),
	}
	return asAdmin(cmd, func(admin server.Admin, args []string) error {
		var rows backup.Rows
		err := writeBackupTo(args[0], func(w io.Writer) (err error) {
			buffered := bufio.NewWriterSize(w, 256<<10)
			if rows, err = admin.Backup(cmd.Context(), buffered); err != nil {
				return err
			}
			return buffered.Flush()
		})
		if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Backed up the database (messages: %d) and both secrets. Keep the archive as safe as the server.\n", rows["messages"])
		}
		return err
	})
}

// writeBackupTo replaces path atomically, and only after write has succeeded and the data is on disk.
func writeBackupTo(path string, write func(io.Writer) error) error {
	if path == standardStream {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("a backup is not for a terminal. Name a file, or pipe it somewhere")
		}
		return write(os.Stdout)
	}
	if err := checkReplaceable(path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	temporary, err := os.CreateTemp(folder.Name(), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	if err := errors.Join(write(temporary), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary.Name(), path); err != nil {
		return err
	}
	return folder.Sync()
}

// checkReplaceable allows overwriting only an earlier backup, so that a typo cannot destroy a key or a setting.
func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file. Name one, or - for standard output", path)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := backup.Open(file); err != nil {
		return fmt.Errorf("%s exists and is not a backup that this Bothy can read. Choose another name", path)
	}
	return nil
}
