package remote

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
)

// service is where the packaged service keeps its files.
var service = struct{ config, dataDir string }{"/etc/bothy/bothy.yaml", "/var/lib/bothy"}

// local is the server on this machine. Its address and the owner's password come from the same
// configuration, so that the password is never sent to another server.
type local struct {
	endpoint
	passwordFile string
}

// findLocal reads the configuration as `bothy serve` would. Unless the environment names one, it prefers the
// packaged service's, if the user can read that service's owner password.
func findLocal() (local, error) {
	file := os.Getenv("BOTHY_CONFIG")
	own, err := config.Load(file, os.Environ())
	if err != nil || file != "" || os.Getenv("BOTHY_DATA_DIR") != "" {
		return localOf(own), err
	}
	packaged := own
	if readable(service.config) {
		if packaged, err = config.Load(service.config, os.Environ()); err != nil {
			return local{}, err
		}
	}
	if packaged.DataDir == own.DataDir {
		packaged.DataDir = service.dataDir
	}
	if l := localOf(packaged); readable(l.passwordFile) || !readable(localOf(own).passwordFile) && readable(service.config) {
		return l, nil
	}
	return localOf(own), nil
}

func localOf(cfg config.Config) local {
	host, port, _ := net.SplitHostPort(cfg.Server.GRPCListenAddr)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	certificate := cfg.Server.TLSCertFile
	return local{
		endpoint{Addr: net.JoinHostPort(host, port), TLS: certificate != "", CAFile: certificate, ServerName: nameIn(certificate)},
		filepath.Join(cfg.DataDir, instance.OwnerPasswordFile),
	}
}

// nameIn returns a host name that the certificate is valid for, since it rarely covers the loopback address.
func nameIn(certificateFile string) string {
	content, _ := os.ReadFile(certificateFile) // Dialling reports a file that cannot be read.
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		switch leaf, err := x509.ParseCertificate(block.Bytes); {
		case err != nil:
		case len(leaf.DNSNames) > 0:
			return strings.Replace(leaf.DNSNames[0], "*", "bothy", 1)
		case len(leaf.IPAddresses) > 0:
			return leaf.IPAddresses[0].String()
		}
	}
	return ""
}

func readable(path string) bool {
	file, err := os.Open(path)
	return err == nil && file.Close() == nil
}
