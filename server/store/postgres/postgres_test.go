package postgres_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/postgres"
	"example.com/bothy/server/store/postgres/pgtest"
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
		"nothing": nothing,
		"a row":   aRow(t),
		"rows":    func(q *db.Queries) error { _, err := q.ListEvents(ctx, 0, 1); return err },
	} {
		failing := func(q *db.Queries) error {
			if err := q.LockLog(ctx, -1); err != nil {
				t.Errorf("the statement was not held: %v", err)
			}
			return last(q)
		}
		for i, parts := range [][2]func(*db.Queries) error{{failing, nothing}, {nothing, failing}, {aRow(t), failing}} {
			err := database.ReadThenWrite(ctx, parts[0], parts[1])
			if held := database.Pool.Stat().AcquiredConns(); !postgres.HasCode(err, "BY001") || held != 0 {
				t.Errorf("case %d before %s: got %v, with %d connections still in use", i, name, err, held)
			}
		}
	}
	if opened := database.Pool.Stat().NewConnsCount(); opened != 1 {
		t.Errorf("the failures cost %d connections", opened-1)
	}
}

func nothing(*db.Queries) error { return nil }

func aRow(t *testing.T) func(*db.Queries) error {
	return func(q *db.Queries) error { _, err := q.GetRightsVersion(t.Context()); return err }
}

func TestNoQueryRunsAfterTheCommit(t *testing.T) {
	database := open(t, "")
	defer func() {
		if recover() == nil {
			t.Error("a second query for rows was let through")
		}
	}()
	_ = database.ReadThenWrite(t.Context(), aRow(t), func(q *db.Queries) error { return errors.Join(aRow(t)(q), aRow(t)(q)) })
}

func TestReadThenWriteIsOneTransaction(t *testing.T) {
	database, ctx := open(t, ""), t.Context()
	errLate := errors.New("late")
	count := func() (n int) {
		if err := database.Pool.QueryRow(ctx, "SELECT count(*) FROM events").Scan(&n); err != nil {
			t.Fatal(err)
		}
		return n
	}
	for _, reading := range []func(*db.Queries) error{nothing, aRow(t)} {
		for i, test := range []struct {
			write func(*db.Queries) error
			adds  int
		}{
			{nothing, 1},
			{aRow(t), 1},
			{func(*db.Queries) error { return errLate }, 0},
			{func(q *db.Queries) error { return q.LockLog(ctx, -1) }, 0},
		} {
			before, id := count(), ids.New()
			err := database.ReadThenWrite(ctx, func(q *db.Queries) error {
				return errors.Join(q.AppendEvent(ctx, db.AppendEventParams{ID: id, ActorID: id, SpaceID: id, ChannelID: id}), reading(q))
			}, test.write)
			if added := count() - before; added != test.adds || (err == nil) != (test.adds > 0) {
				t.Errorf("case %d: %d rows were added, with %v", i, added, err)
			}
		}
	}
}
