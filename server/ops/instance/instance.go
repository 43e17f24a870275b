// Package instance holds what is true of an installation as a whole: its secrets, what its first start
// creates, whether it is in maintenance, and the ways back in after a loss.
package instance

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// HasSchema reports whether conn's database has Bothy's tables, of whatever version.
func HasSchema(ctx context.Context, conn *pgx.Conn) (has bool, err error) {
	err = conn.QueryRow(ctx, "SELECT to_regclass('log_head') IS NOT NULL").Scan(&has)
	return has, err
}
