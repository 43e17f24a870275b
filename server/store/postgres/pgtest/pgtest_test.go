package pgtest_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/server/store/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func tables(t *testing.T, url, first string) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), first); err != nil {
		t.Fatal(err)
	}
	if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM pg_stat_user_tables").Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestDatabasesAreMigratedAndApart(t *testing.T) {
	changed := tables(t, pgtest.URL(t), "CREATE TABLE extra ()")
	fresh := tables(t, pgtest.URL(t), "")
	if fresh == 0 || changed != fresh+1 {
		t.Errorf("a fresh database has %d tables, one with a table added has %d", fresh, changed)
	}
	if n := tables(t, pgtest.EmptyURL(t), ""); n != 0 {
		t.Errorf("an empty database has %d tables", n)
	}
}

func TestDatabaseIsDroppedDespiteOpenSessions(t *testing.T) {
	var (
		url  string
		left *pgx.Conn
	)
	t.Run("user", func(t *testing.T) {
		url = pgtest.URL(t)
		var err error
		if left, err = pgx.Connect(t.Context(), url); err != nil {
			t.Fatal(err)
		}
	})
	defer left.Close(t.Context())
	if _, err := pgx.Connect(t.Context(), url); err == nil {
		t.Error("the database outlived its test")
	}
}
