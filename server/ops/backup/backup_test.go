package backup_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/bothy/migrations"
	"example.com/bothy/server"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/backup"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
	"example.com/bothy/server/store/postgres/pgtest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

func take(t *testing.T, cfg config.Config) []byte {
	t.Helper()
	cfg.Complete()
	var archive bytes.Buffer
	if _, err := (server.Admin{Config: cfg}).Backup(t.Context(), &archive); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// site is an empty database and an empty data_dir.
type site struct {
	t   *testing.T
	cfg config.Config
}

func newSite(t *testing.T) site {
	cfg := config.Default()
	cfg.DataDir, cfg.Database.URL = t.TempDir(), secret.Text(pgtest.EmptyURL(t))
	cfg.Complete()
	return site{t, cfg}
}

func (s site) restore(content []byte) (backup.Restored, error) {
	return s.restoreFrom(s.t.Context(), bytes.NewReader(content))
}

func (s site) restoreFrom(ctx context.Context, r io.Reader) (backup.Restored, error) {
	archive, err := backup.Open(r)
	if err != nil {
		return backup.Restored{}, err
	}
	done, _, err := server.Admin{Config: s.cfg}.Restore(ctx, archive)
	return done, err
}

func (s site) mustRestore(content []byte) backup.Restored {
	s.t.Helper()
	done, err := s.restore(content)
	if err != nil {
		s.t.Fatal(err)
	}
	return done
}

// start runs a node on the site, and returns it with the client that was the owner of the original.
func (s site) start(original *servertest.Node) *servertest.Client {
	n := original.Join(func(c *config.Config) { c.DataDir, c.Database.URL = s.cfg.DataDir, s.cfg.Database.URL })
	return &servertest.Client{Node: n, Token: original.Owner().Token}
}

func (s site) wantUntouched() {
	s.t.Helper()
	const leftovers = `SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace
		UNION ALL SELECT nspname FROM pg_namespace WHERE nspname LIKE 'bothy%'`
	if left := query(s.t, s.cfg, leftovers); left != "" {
		s.t.Errorf("the database holds %s", left)
	}
	if files, _ := os.ReadDir(s.cfg.DataDir); len(files) > 0 {
		s.t.Errorf("data_dir holds %v", files)
	}
}

// query runs statements, and returns the first column of their rows, a line each.
func query(t *testing.T, cfg config.Config, statements string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), cfg.Database.URL.Reveal())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), statements).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, result := range results {
		for _, row := range result.Rows {
			lines = append(lines, string(row[0]))
		}
	}
	return strings.Join(lines, "\n")
}

func moved(url string, from, to *servertest.Node) string {
	return strings.Replace(url, from.Addrs.HTTP, to.Addrs.HTTP, 1)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestACopyServesOldURLsAndTokensAndNeverRepeatsASeq(t *testing.T) {
	n := servertest.Start(t)
	alerts := n.Alerts()
	hook := n.Hook(alerts, nil)
	head := func(c *servertest.Client) int64 { return c.Get("/events").Want(http.StatusOK).Get("seq").Int() }
	after := func(seq int64) string { return fmt.Sprintf("/events?after=%d", seq) }
	const text = "tab\tbackslash \\N\n\\.\r\nπ 🏔"
	kept := n.Anonymous().Post(hook.URL, servertest.J{"content_md": text}).Want(http.StatusCreated).Text("message_id")
	archive, atBackup := take(t, n.Config), head(n.Owner())
	lost := n.Anonymous().Post(hook.URL, "after the backup").Want(http.StatusCreated).Text("message_id")
	lostSeqs := []int64{head(n.Owner())}

	for range 2 {
		s := newSite(t)
		done := s.mustRestore(archive)
		if done.LastSeq != atBackup || done.ResumeSeq <= lostSeqs[len(lostSeqs)-1] || done.ResumeSeq >= 1<<53 {
			t.Fatalf("seq went from %d to %d; the backup ends at %d, and %v are lost", done.LastSeq, done.ResumeSeq, atBackup, lostSeqs)
		}
		const rights = "SELECT lpad(rights_version::text, 20, '0') FROM log_head"
		if query(t, s.cfg, rights) <= query(t, n.Config, rights) {
			t.Error("the rights version has not risen")
		}
		owner := s.start(n)
		owner.Get("/messages/"+kept).Want(http.StatusOK).Has("content_md", text)
		owner.Get("/messages/" + lost).Want(http.StatusNotFound)
		owner.Node.Anonymous().Post(moved(hook.URL, n, owner.Node), "on the copy").Want(http.StatusCreated)
		owner.Get(after(atBackup)).Want(http.StatusOK).Has("items.#", "1", "items.0.seq", fmt.Sprint(done.ResumeSeq+1))
		for _, seq := range lostSeqs {
			owner.Get(after(seq)).Want(http.StatusGone).Has("code", "resync_required")
			owner.Get("/events/stream?after=" + fmt.Sprint(seq)).Want(http.StatusGone)
		}
		owner.Get("/audit/events").Has(`items.#(action=="instance.restore")#|#`, "1")
		lostSeqs = append(lostSeqs, head(owner))
	}
}

// schema describes the tables, so that two databases can be compared.
const schema = `
	SELECT conrelid::regclass || ' ' || conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace
	UNION ALL SELECT pg_get_triggerdef(oid) || tgenabled::text FROM pg_trigger WHERE NOT tgisinternal
	UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
	UNION ALL SELECT 'version ' || max(version_id) FROM goose_db_version
	ORDER BY 1`

func TestACopyHasTheSameSchemaAndRows(t *testing.T) {
	n := servertest.Start(t)
	n.Grant(n.User("alex").ID, n.Channel("forum", "forum"), "write")
	n.Hook(n.Alerts(), servertest.J{"expect_every": "90s"})
	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
	// More than two parts of an archive.
	query(t, n.Config, `INSERT INTO message_revisions SELECT gen_random_uuid(), 1, NULL, now(), NULL, repeat(i::text, 10000) FROM generate_series(100, 400) i`)

	s := newSite(t)
	// An owner who is no superuser, and settings that would spoil a naive copy.
	role := query(t, s.cfg, "SELECT current_database()")
	query(t, s.cfg, fmt.Sprintf(`CREATE ROLE %[1]s LOGIN; ALTER DATABASE %[1]s OWNER TO %[1]s; ALTER DATABASE %[1]s SET DateStyle = 'SQL, MDY'`, role))
	query(t, n.Config, "ALTER DATABASE "+query(t, n.Config, "SELECT current_database()")+" SET DateStyle = 'SQL, DMY'")
	s.cfg.Database.URL = secret.Text(strings.Replace(s.cfg.Database.URL.Reveal(), "//bothy@", "//"+role+"@", 1))
	content := take(t, n.Config)
	s.mustRestore(content)
	if err := migrations.Apply(t.Context(), s.cfg.Database.URL.Reveal()); err != nil {
		t.Fatal(err)
	}

	if got, want := query(t, s.cfg, schema), query(t, n.Config, schema); got != want {
		t.Errorf("the schema is\n%s\nwant\n%s", got, want)
	}
	archive, _ := backup.Open(bytes.NewReader(content))
	changedByRestore := map[string]bool{"log_head": true, "seq_gaps": true, "audit_events": true}
	for table := range maps.Keys(archive.Tables) {
		digest := "SET DateStyle = ISO; SELECT md5(string_agg(t::text, '' ORDER BY t::text COLLATE \"C\")) FROM " + table + " t"
		if same := query(t, s.cfg, digest) == query(t, n.Config, digest); same == changedByRestore[table] {
			t.Errorf("%s is the same: %t", table, same)
		}
	}
}

func TestABackupIsWholeWhoeverOwnsTheTables(t *testing.T) {
	n := servertest.Start(t)
	n.Anonymous().Post(n.Hook(n.Alerts(), nil).URL, "kept").Want(http.StatusCreated)
	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
	// Every table gets an owner of its own, and another program's table stands beside them.
	role := query(t, n.Config, "SELECT current_database()")
	query(t, n.Config, query(t, n.Config, `SELECT format('CREATE ROLE %1$I; ALTER TABLE %2$I OWNER TO %1$I;', 'owner_' || md5(current_database() || tablename), tablename)
		FROM pg_tables WHERE schemaname = 'public'`))
	query(t, n.Config, fmt.Sprintf(`CREATE ROLE %[1]s LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO %[1]s;
		REVOKE SELECT ON messages, tokens FROM %[1]s; CREATE TABLE invoices (id serial)`, role))
	cfg := n.Config
	cfg.Database.URL = secret.Text(strings.Replace(cfg.Database.URL.Reveal(), "//bothy@", "//"+role+"@", 1))
	cfg.Complete()

	_, err := server.Admin{Config: cfg}.Backup(t.Context(), io.Discard)
	wantError(t, err, "role "+role+" may not read messages, tokens")

	query(t, n.Config, "GRANT SELECT ON messages, tokens TO "+role)
	// A restore fails if the archive lacks any table that the migrations make.
	if done := newSite(t).mustRestore(take(t, cfg)); done.Rows["messages"] != 1 || done.Skipped != nil {
		t.Errorf("restored %v and skipped %v", done.Rows, done.Skipped)
	}
}

// pausing calls pause before each write.
type pausing struct {
	bytes.Buffer
	pause func()
}

func (p *pausing) Write(b []byte) (int, error) {
	p.pause()
	return p.Buffer.Write(b)
}

func TestPostsGoOnDuringABackupAndStayOutOfIt(t *testing.T) {
	n := servertest.Start(t)
	hook := n.Hook(n.Alerts(), nil)
	n.Anonymous().Post(hook.URL, "before").Want(http.StatusCreated)
	out := &pausing{pause: sync.OnceFunc(func() {
		n.Anonymous().Post(hook.URL, "during").Want(http.StatusCreated)
		n.Channel("during", "text")
	})}
	n.Config.Complete()
	rows, err := server.Admin{Config: n.Config}.Backup(t.Context(), out)
	if err != nil || rows["messages"] != 1 || rows["channels"] != 1 {
		t.Fatalf("got %v, %v; want one message and one channel", rows, err)
	}
	newSite(t).mustRestore(out.Bytes())
}

func TestABackupOfAnOlderSchemaIsMigrated(t *testing.T) {
	old := newSite(t)
	pool, err := pgxpool.New(t.Context(), old.cfg.Database.URL.Reveal())
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	if err := migrations.ApplyUpTo(t.Context(), pool, 3); err != nil {
		t.Fatal(err)
	}
	pepper, _ := secret.Generate(old.cfg.Auth.TokenPepperRef)
	master, _ := secret.Generate(old.cfg.Webhook.HMACMasterKeyRef)
	query(t, old.cfg, fmt.Sprintf(`
		INSERT INTO spaces VALUES (gen_random_uuid(), 'Old', NULL, now());
		INSERT INTO channels (id, space_id, name, kind, topic, created_at) SELECT id, id, 'old', 'forum', '', now() FROM spaces;
		INSERT INTO instance SELECT true, '\x%x', '\x%x', id, true FROM channels;
		CREATE TABLE "an operator's notes" (id serial, note text); INSERT INTO "an operator's notes" (note) VALUES ('hello')`,
		pepper.Fingerprint(), master.Fingerprint()))

	s := newSite(t)
	done := s.mustRestore(take(t, old.cfg))
	if got, want := query(t, s.cfg, "SELECT name FROM channels; SELECT max(version_id) FROM goose_db_version"), fmt.Sprint("old\n", migrations.Latest()); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !done.Maintenance || fmt.Sprint(done.Skipped) != "[an operator's notes]" {
		t.Errorf("maintenance: %t, skipped: %v", done.Maintenance, done.Skipped)
	}
	if got := query(t, old.cfg, "SELECT max(version_id) FROM goose_db_version"); got != "3" {
		t.Errorf("the backup has migrated its source to %s", got)
	}
}

func TestABackupNeedsTheInstanceAndItsSecrets(t *testing.T) {
	attempt := func(cfg config.Config) error {
		cfg.Complete()
		_, err := server.Admin{Config: cfg}.Backup(t.Context(), io.Discard)
		return err
	}
	s := newSite(t)
	wantError(t, attempt(s.cfg), "holds no Bothy instance")
	embedded := s.cfg
	embedded.Database.URL = ""
	wantError(t, attempt(embedded), "holds no database")
	s.wantUntouched()

	n := servertest.Start(t)
	if err := secret.WriteFile(filepath.Join(n.Config.DataDir, backup.PepperEntry), secret.NewKey().Hex()); err != nil {
		t.Fatal(err)
	}
	wantError(t, attempt(n.Config), "auth.token_pepper_ref: this is not the secret")
}

func TestARestoreOverwritesNothing(t *testing.T) {
	n := servertest.Start(t)
	archive := take(t, n.Config)
	own := site{t, n.Config}
	own.cfg.Complete()
	waitUntilListening(t, n)
	_, err := own.restore(archive)
	wantError(t, err, "Stop every node")
	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
	_, err = own.restore(archive)
	wantError(t, err, "create an empty database")

	s := newSite(t)
	other, _ := secret.Generate(s.cfg.Webhook.HMACMasterKeyRef)
	_, err = s.restore(archive)
	wantError(t, err, "holds another secret")
	if kept, _ := secret.Load(s.cfg.Webhook.HMACMasterKeyRef); kept != other {
		t.Error("the secret was replaced")
	}
	_ = os.Remove(filepath.Join(s.cfg.DataDir, backup.MasterEntry))
	s.cfg.Auth.TokenPepperRef = "env:EXAMPLE_PEPPER"
	_, err = s.restore(archive)
	wantError(t, err, "env:EXAMPLE_PEPPER is not set")
	s.wantUntouched()

	t.Setenv("EXAMPLE_PEPPER", n.File(backup.PepperEntry))
	s.mustRestore(archive)
	keys, err := instance.Files{PepperRef: s.cfg.Auth.TokenPepperRef, MasterRef: s.cfg.Webhook.HMACMasterKeyRef}.Keys()
	if err != nil || keys.Master.Hex().Reveal() != n.File(backup.MasterEntry) {
		t.Errorf("the master key was not restored: %v", err)
	}
}

func waitUntilListening(t *testing.T, n *servertest.Node) {
	servertest.Eventually(t, "the node to listen", func() bool {
		return query(t, n.Config, "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE '-- name: EvictStalledWriter%'") != ""
	})
}
