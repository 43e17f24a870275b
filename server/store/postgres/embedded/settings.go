package embedded

import (
	"maps"
	"runtime"
	"slices"
)

// firstStatements set up a new cluster, one per line. Tuning is stored in it rather than passed at
// each start, so that an operator can change it with ALTER SYSTEM. Rare, spread checkpoints keep
// full-page writes out of the commit path, and JIT only slows statements as short as Bothy's.
const firstStatements = `CREATE DATABASE ` + name + `
ALTER SYSTEM SET max_connections = 200
ALTER SYSTEM SET shared_buffers = '256MB'
ALTER SYSTEM SET wal_buffers = '16MB'
ALTER SYSTEM SET max_wal_size = '4GB'
ALTER SYSTEM SET checkpoint_timeout = '15min'
ALTER SYSTEM SET autovacuum_naptime = '15s'
ALTER SYSTEM SET random_page_cost = 1.1
ALTER SYSTEM SET jit = off
`

// requiredSettings are those that Bothy's guarantees depend on. On the command line they override any file.
var requiredSettings = map[string]string{
	// A commit is on disk.
	"fsync":              "on",
	"synchronous_commit": "on",
	"full_page_writes":   "on",

	// Only the owner can connect. The postmaster works in the cluster, so "." is short for any data_dir.
	"listen_addresses":        "",
	"port":                    port,
	"unix_socket_directories": ownSocketDir,
	"unix_socket_permissions": "0700",

	// Keep users' data out of the log. Error messages quote values, and the level "log" leaves errors out.
	// The client that caused one still receives it.
	"log_min_messages":           "log",
	"log_min_error_statement":    "panic",
	"log_error_verbosity":        "terse",
	"log_statement":              "none",
	"log_min_duration_statement": "-1",
	"log_parameter_max_length":   "0",

	// The log has the form that serverLog reads.
	"log_destination":   "stderr",
	"logging_collector": "off",
	"log_line_prefix":   "%e ",
	"lc_messages":       "C",
}

const ownSocketDir = "."

func (c *cluster) arguments() []string {
	settings := maps.Clone(requiredSettings)
	if runtime.GOOS == "darwin" {
		// There, every other method leaves a commit in the drive's cache.
		settings["wal_sync_method"] = "fsync_writethrough"
	}
	maps.Copy(settings, c.Settings)
	var args []string
	for _, parameter := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, "-c", parameter+"="+settings[parameter])
	}
	return args
}
