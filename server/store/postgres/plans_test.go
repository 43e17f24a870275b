package postgres_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"
)

// growing matches the tables that can grow fast.
var growing = regexp.MustCompile(`^(messages|message_\w+|post_receipts|events|threads|runs|audit_events|tokens|idempotency_keys)$`)

// readsFromAnEnd names the queries that read a whole table on purpose, or only the first rows of an index.
var readsFromAnEnd = strings.Fields(`AppendEvent AppendEvents GetLogHead ExpireEvents ListPlainReceipts ExpireSessions RevokeAllTokens`)

// fill gives the growing tables the size at which autovacuum first analyzes them, and does that.
const fill = `
	CREATE TEMPORARY TABLE n AS SELECT i, gen_random_uuid() AS id, (SELECT id FROM principals LIMIT 1) AS who FROM generate_series(1, 51) i;
	INSERT INTO messages (id, thread_id, author_id, thread_seq, created_at, origin, content_md) SELECT id, id, who, i, now(), 'app', '' FROM n;
	INSERT INTO message_revisions SELECT id, 1, NULL, now(), NULL, '' FROM n;
	INSERT INTO message_slots SELECT id, id, id, false FROM n;
	INSERT INTO post_receipts SELECT id, id, id, id, '' FROM n;
	INSERT INTO events SELECT i, now(), id, who, id, id, id, NULL, id, 1, 0, 'message.created' FROM n;
	INSERT INTO threads SELECT id, id, 'topic', '', id, who, now() FROM n;
	INSERT INTO runs SELECT id, who, id, id, 'queued', now(), now() FROM n;
	INSERT INTO audit_events SELECT id, now(), who, '', 'allow', id, '', 1, '{}' FROM n;
	INSERT INTO tokens SELECT id, who, 'ses', '', uuid_send(id), '{}', now() FROM n;
	INSERT INTO idempotency_keys SELECT who, i, '', NULL, false, now() FROM n;
	ANALYZE`

// A generic plan that is made for a small table stays when the table has grown, so none may read a whole index.
func TestNoPlanScansAGrowingTable(t *testing.T) {
	database, ctx := open(t, ""), t.Context()
	conn, err := database.Pool.Acquire(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Release()
	files, _ := filepath.Glob("../../../gen/db/*.sql.go")
	queries := map[string]string{}
	for _, file := range files {
		source, _ := os.ReadFile(file)
		for _, match := range regexp.MustCompile("(?s)`-- name: (\\w+) :\\w+\n(.*?)`").FindAllStringSubmatch(string(source), -1) {
			queries[match[1]] = match[2]
		}
	}
	if len(queries) < 100 {
		t.Fatalf("found only %d queries", len(queries))
	}

	for _, state := range []string{"new", "analyzed"} {
		if state == "analyzed" {
			if _, err := conn.Exec(ctx, fill); err != nil {
				t.Fatal(err)
			}
		}
		for name, query := range queries {
			prepared, err := conn.Conn().PgConn().Prepare(ctx, state+name, query, nil)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			explain := fmt.Sprintf("EXPLAIN (FORMAT JSON) EXECUTE %q", state+name)
			if n := len(prepared.ParamOIDs); n > 0 {
				explain += "(NULL" + strings.Repeat(", NULL", n-1) + ")"
			}
			var plan string
			if err := conn.QueryRow(ctx, explain, pgx.QueryExecModeSimpleProtocol).Scan(&plan); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if scans := wholeScans(gjson.Get(plan, "0.Plan"), ""); len(scans) > 0 && !slices.Contains(readsFromAnEnd, name) {
				t.Errorf("on %s tables, %s reads all of %s", state, name, scans)
			}
		}
	}
}

func wholeScans(node gjson.Result, table string) (found []string) {
	table = cmp.Or(node.Get("Relation Name").Str, table)
	switch node.Get("Node Type").Str {
	case "Seq Scan", "Index Scan", "Index Only Scan", "Bitmap Index Scan":
		if growing.MatchString(table) && !node.Get("Index Cond").Exists() {
			found = append(found, cmp.Or(node.Get("Index Name").Str, table))
		}
	}
	for _, child := range node.Get("Plans").Array() {
		found = append(found, wholeScans(child, table)...)
	}
	return found
}
