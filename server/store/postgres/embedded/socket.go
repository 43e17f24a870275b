package embedded

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// name is both the superuser and the database.
	name = "bothy"
	// port only names the socket file.
	port       = "5432"
	socketName = ".s.PGSQL." + port
	// maxSocketPath is the limit of macOS; that of Linux is four bytes more.
	maxSocketPath = 103
	// aliasRecord, in data_dir, is a link to the alias if there is one.
	aliasRecord = "postgres-socket"
	aliasPrefix = "bothy-socket-"
)

// socket is the folder in which clients find the socket. That is the cluster itself, unless its path
// is too long for a socket or holds a comma, which separates hosts. Then it is an alias: a link in a
// private temporary folder.
type socket struct {
	dataDir, dir string
	// alias is locked, which tells systemd-tmpfiles not to clean it away.
	alias *os.File
}

func openSocket(dataDir string) (socket, error) {
	s := socket{dataDir: dataDir, dir: ClusterDir(dataDir)}
	if err := s.close(); err != nil {
		return s, err
	}
	if len(filepath.Join(s.dir, socketName)) <= maxSocketPath && !strings.Contains(s.dir, ",") {
		return s, nil
	}
	// TMPDIR can be too long itself.
	private, err := os.MkdirTemp("/tmp", aliasPrefix)
	if err != nil {
		return s, err
	}
	if s.alias, err = lock(context.Background(), private, func() {}); err != nil {
		return s, err
	}
	s.dir = filepath.Join(private, clusterName)
	return s, errors.Join(os.Symlink(ClusterDir(dataDir), s.dir), os.Symlink(s.dir, filepath.Join(dataDir, aliasRecord)))
}

// close removes the alias, whether this process or a killed one made it.
func (s socket) close() error {
	if s.dataDir == "" {
		return nil
	}
	if s.alias != nil {
		defer s.alias.Close()
	}
	if dir := socketDir(s.dataDir); strings.HasPrefix(dir, "/tmp/"+aliasPrefix) && dir != ClusterDir(s.dataDir) {
		_ = os.Remove(dir)
		_ = os.Remove(filepath.Dir(dir))
	}
	return os.RemoveAll(filepath.Join(s.dataDir, aliasRecord))
}

// socketDir ignores an alias that leads to another cluster, as it does in a copy of a live data_dir.
func socketDir(dataDir string) string {
	if alias, err := os.Readlink(filepath.Join(dataDir, aliasRecord)); err == nil && sameFile(alias, ClusterDir(dataDir)) {
		return alias
	}
	return ClusterDir(dataDir)
}

func answers(dir string) bool {
	conn, err := net.DialTimeout("unix", filepath.Join(dir, socketName), time.Second)
	return err == nil && conn.Close() == nil
}

// connectionURL spells out what PGPORT and its like would otherwise decide.
func connectionURL(dir string) string {
	// To libpq, a plus sign is not a space.
	host := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(dir))
	return "postgres://" + name + "@/" + name + "?host=" + host + "&port=" + port + "&sslmode=disable"
}
