package config

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
)

// The files in data_dir that hold the generated keys.
const (
	pepperFile    = "token-pepper"
	masterKeyFile = "webhook-master-key"
)

// Complete points each empty key reference at its file in DataDir. [Load] has done so already.
func (c *Config) Complete() {
	c.Auth.TokenPepperRef = cmp.Or(c.Auth.TokenPepperRef, "file:"+filepath.Join(c.DataDir, pepperFile))
	c.Webhook.HMACMasterKeyRef = cmp.Or(c.Webhook.HMACMasterKeyRef, "file:"+filepath.Join(c.DataDir, masterKeyFile))
}

// resolvePaths fills in data_dir and expands a leading ~, which no shell has seen in a file.
func (c *Config) resolvePaths(env environment) {
	if c.DataDir == "" {
		c.DataDir = env.dataDir()
	}
	expand := func(prefix string, fields ...*string) {
		for _, field := range fields {
			if rest, ok := strings.CutPrefix(*field, prefix+"~/"); ok && env.home() != "" {
				*field = prefix + filepath.Join(env.home(), rest)
			}
		}
	}
	expand("", &c.DataDir, &c.Server.TLSCertFile, &c.Server.TLSKeyFile, &c.Egress.CAFile)
	expand("file:", &c.Auth.TokenPepperRef, &c.Webhook.HMACMasterKeyRef)
}

// dataDir is the default of data_dir, or empty for a user without a home.
func (e environment) dataDir() string {
	if os.Geteuid() == 0 {
		return "/var/lib/bothy"
	}
	return e.userDataDir()
}

func (e environment) userDataDir() string {
	switch home := e.home(); {
	case filepath.IsAbs(e["XDG_DATA_HOME"]):
		return filepath.Join(e["XDG_DATA_HOME"], "bothy")
	case home == "":
		return ""
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Application Support", "bothy")
	default:
		return filepath.Join(home, ".local", "share", "bothy")
	}
}

func (e environment) home() string {
	if e["HOME"] == "" {
		if account, err := user.Current(); err == nil {
			return account.HomeDir
		}
	}
	return e["HOME"]
}
