package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/postgres"
	"example.com/bothy/server/postgres/pgtest"
	"example.com/bothy/server/secret"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func open(t *testing.T, query string) *postgres.DB {
	t.Helper()
	t.Parallel()
	url := secret.Text(pgtest.URL(t) + query)
	database, err := postgres.Open(t.Context(), postgres.Options{URL: url, DirectURL: url, MaxConnections: 2, TxRetries: 2})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(database.Close)
	return database
}

func TestCommitsAreSynchronousWhateverTheDefault(t *testing.T) {
	var setting string
	err := open(t, "&synchronous_commit=off").Pool.QueryRow(t.Context(), "SHOW synchronous_commit").Scan(&setting)
	if err != nil || setting != "on" {
		t.Errorf("got %q, %v", setting, err)
	}
}

func TestOnlyADeadlockIsRunAgain(t *testing.T) {
	database := open(t, "")
	for condition, want := range map[string]struct {
		tries       int
		unavailable bool
	}{
		"deadlock_detected": {3, true}, "disk_full": {1, true}, "read_only_sql_transaction": {1, true}, "unique_violation": {1, false},
	} {
		tries := 0
		err := database.Transact(t.Context(), func(tx pgx.Tx) error {
			tries++
			_, err := tx.Exec(t.Context(), "DO $$ BEGIN RAISE "+condition+"; END $$")
			return err
		})
		if err == nil || tries != want.tries || postgres.IsUnavailable(err) != want.unavailable {
			t.Errorf("%s: got %v after %d tries, want %+v", condition, err, tries, want)
		}
	}
}

func TestAPipelineReportsTheErrorOfAHeldStatement(t *testing.T) {
	database, ctx := open(t, ""), t.Context()
	for name, last := range map[string]func(*db.Queries) error{
		"nothing": func(*db.Queries) error { return nil },
		"a row":   func(q *db.Queries) error { _, err := q.GetRightsVersion(ctx); return err },
		"rows":    func(q *db.Queries) error { _, err := q.ListEvents(ctx, 0, 1); return err },
	} {
		err := postgres.Pipeline(ctx, database.Pool, func(q *db.Queries) error {
			if err := q.LockLog(ctx, -1); err != nil {
				t.Errorf("the statement was not held: %v", err)
			}
			return last(q)
		})
		if held := database.Pool.Stat().AcquiredConns(); !postgres.HasCode(err, "BY001") || held != 0 {
			t.Errorf("before %s: got %v, with %d connections still in use", name, err, held)
		}
	}
}
