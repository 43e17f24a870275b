package eventlog

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// HasNodes reports whether any node is in [Log.Run] on conn's database. Each keeps a direct connection
// there that runs only these two statements, so neither a pooler nor an operator's psql is mistaken for one.
func HasNodes(ctx context.Context, conn *pgx.Conn) (has bool, err error) {
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity
		WHERE datname = current_database() AND query ~ '^(LISTEN bothy_log|-- name: EvictStalledWriter)')`).Scan(&has)
	return has, err
}
