package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"example.com/bothy/server/store/postgres/embedded"
)

var pgbenchRate = regexp.MustCompile(`tps = ([0-9.]+) \(without initial connection time\)`)

// pgbench is the yardstick: one insert of a small message per durable commit, with nothing in between.
func pgbench(clients int) *figure {
	return &figure{name: fmt.Sprintf("pgbench, %s", plural(clients, "client")), sample: func(n *node) float64 {
		n.sql("DROP TABLE IF EXISTS yardstick; CREATE TABLE yardstick (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, body text NOT NULL)")
		defer n.sql("DROP TABLE yardstick")
		script := filepath.Join(n.dir, "yardstick.sql")
		check(os.WriteFile(script, fmt.Appendf(nil, "INSERT INTO yardstick (body) VALUES ('%s');\n", strings.Repeat("x", smallBytes)), 0o600))

		program := filepath.Join(must(embedded.FindBinaries(n.ctx, 0)), "pgbench")
		out, err := exec.CommandContext(n.ctx, program, "--no-vacuum", "--protocol=prepared", "--file="+script,
			fmt.Sprint("--client=", clients), fmt.Sprint("--jobs=", min(clients, runtime.NumCPU())),
			fmt.Sprint("--time=", max(1, int(n.span.Seconds()))), n.databaseURL()).CombinedOutput()
		rate := pgbenchRate.FindSubmatch(out)
		if err != nil || rate == nil {
			check(fmt.Errorf("pgbench: %w: %s", err, out))
		}
		return must(strconv.ParseFloat(string(rate[1]), 64))
	}}
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
