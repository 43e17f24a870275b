package backup

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// bulkSettings prepares one transaction for a bulk copy. It disables the timeouts that an operator may have
// set for ordinary queries, and pins the text formats so that values load as they were dumped. The join
// with pg_settings skips settings that this PostgreSQL version lacks.
const bulkSettings = `
	SELECT set_config(name, value, true) FROM pg_settings JOIN (VALUES
		('statement_timeout', '0'), ('lock_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
		('transaction_timeout', '0'), ('row_security', 'off'), ('synchronous_commit', 'on'),
		('client_encoding', 'UTF8'), ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3')
	) wanted (name, value) USING (name)`

// bothyTables names every table that the migrations make.
const bothyTables = `'{
	log_head, seq_gaps, events, principals, logins, tokens, audit_events, idempotency_keys,
	spaces, channels, threads, messages, message_revisions, post_receipts, message_slots, read_marks, grants, runs,
	instance, apps, incoming_webhooks, silence_watch, incoming_requests, signing_keys,
	webhook_lanes, webhook_subscriptions, webhook_cursor, webhook_backfills, webhook_queue, webhook_history, webhook_hours
}'`

// backedUpRelations selects what a backup holds: Bothy's tables, whoever owns them, and any other relation
// in their schema with the same owner as log_head, which covers the tables of a newer Bothy. It leaves out
// goose's table, which a restore recreates by migrating, and River's, whose jobs are only periodic triggers.
const backedUpRelations = `
	SELECT c.oid, c.relname, c.relkind FROM pg_class c JOIN pg_class head USING (relnamespace)
	WHERE head.oid = 'log_head'::regclass AND (c.relname = ANY(` + bothyTables + `) OR c.relowner = head.relowner)
	  AND NOT c.relispartition AND c.relname !~ '^(river|goose)_'`

// checkReadable reports every table that conn may not read, so that the operator can fix them all at once.
// PostgreSQL would report only the first.
func checkReadable(ctx context.Context, conn *pgx.Conn) error {
	var role, closed string
	err := conn.QueryRow(ctx, `
		SELECT current_user, coalesce(string_agg(relname, ', ' ORDER BY relname), '') FROM (`+backedUpRelations+`) c
		WHERE relkind IN ('r', 'p') AND NOT has_table_privilege(oid, 'SELECT')`).Scan(&role, &closed)
	if closed != "" {
		return fmt.Errorf("the database role %s may not read %s, so the backup would not be whole. Make it their owner, or grant it SELECT on them", role, closed)
	}
	return err
}

func listTables(ctx context.Context, conn *pgx.Conn) (map[string][]string, error) {
	return queryMap[[]string](ctx, conn, `
		SELECT relname, array_agg(attname::text ORDER BY attnum) FROM (`+backedUpRelations+`) c JOIN pg_attribute ON attrelid = c.oid
		WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped AND attgenerated = '' GROUP BY relname`)
}

// listSequences returns the last value of each sequence that has been used.
func listSequences(ctx context.Context, conn *pgx.Conn) (map[string]int64, error) {
	return queryMap[int64](ctx, conn, `
		SELECT relname, last_value FROM (`+backedUpRelations+`) c
		JOIN pg_sequences ON sequencename = relname AND schemaname = current_schema() WHERE last_value IS NOT NULL`)
}

func queryMap[V []string | int64](ctx context.Context, conn *pgx.Conn, query string) (map[string]V, error) {
	rows, _ := conn.Query(ctx, query) // ForEachRow returns the error.
	var name string
	var value V
	found := map[string]V{}
	_, err := pgx.ForEachRow(rows, []any{&name, &value}, func() error { found[name] = value; return nil })
	return found, err
}

// script runs a query that returns one SQL statement per row, and joins them into a script.
func script(ctx context.Context, conn *pgx.Conn, query string) (string, error) {
	rows, _ := conn.Query(ctx, query)
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return strings.Join(statements, ";\n"), err
}

// runScript runs the statements that query returns.
func runScript(ctx context.Context, conn *pgx.Conn, query string) error {
	statements, err := script(ctx, conn, query)
	if err == nil {
		_, err = conn.Exec(ctx, statements)
	}
	return err
}

// quote returns names as a list of identifiers.
func quote(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = pgx.Identifier{name}.Sanitize()
	}
	return strings.Join(quoted, ", ")
}
