package server_test

import (
	"errors"
	"math"
	"strconv"
	"testing"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/servertest"
	"example.com/bothy/server/store/postgres"
)

const passedOver = 60_000

// addMessages adds messages with their events at the end of a channel's main thread.
func addMessages(n *node, to servertest.Channel, messages int) {
	n.T.Helper()
	exec(n, `WITH added AS (
			INSERT INTO messages (id, thread_id, author_id, thread_seq, created_at, origin, content_md)
			SELECT gen_random_uuid(), $1, $4, (SELECT last_seq FROM thread_ends WHERE thread_id = $1) + i, now(), 'human', 'Filler'
			FROM generate_series(1, $5) i RETURNING id
		)
		INSERT INTO events (seq, occurred_at, id, actor_id, space_id, channel_id, thread_id, message_id, message_version, message_bytes, type)
		SELECT (SELECT seq FROM log_end) + row_number() OVER (), now(), id, $4, $3, $2, $1, id, 1, 6, 'message.created' FROM added`,
		to.Thread, to.ID, to.Space, n.Owner().ID, messages)
}

func errOf[T any](_ T, err error) error { return err }

// Plans are generic, so each query is first run on the empty tables and then with the same plan on full ones.
func TestQueriesReadWhatTheyReturn(t *testing.T) {
	n := start(t)
	ctx, alerts, hidden := t.Context(), n.Alerts(), n.Channel("hidden", "text")
	owner, thread, some := ids.Of(n.Owner().ID), ids.Of(alerts.Thread), []ids.ID{ids.New(), ids.New()}
	url := n.Config.Database.URL
	pool, err := postgres.Open(ctx, postgres.Options{URL: url, DirectURL: url, MaxConnections: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	exec(n, `DO $$ DECLARE name text; BEGIN FOREACH name IN ARRAY '{messages, events, runs, audit_events, threads}'::text[] LOOP
		EXECUTE format('ALTER TABLE %I SET (autovacuum_enabled = off)', name); END LOOP; END $$`)

	queries := map[string]func(*db.Queries) error{
		"a page of messages": func(q *db.Queries) error { return errOf(q.ListMessages(ctx, thread, math.MaxInt64, 10)) },
		"a thread":           func(q *db.Queries) error { return errOf(q.GetThreads(ctx, []ids.ID{thread})) },
		"a post": func(q *db.Queries) error {
			return errOf(q.InsertMessage(ctx, db.InsertMessageParams{ID: ids.New(), ThreadID: thread, AuthorID: owner, Origin: "human"}))
		},
		"a parent":      func(q *db.Queries) error { return errOf(q.GetLiveMessages(ctx, some)) },
		"a deletion":    func(q *db.Queries) error { return errOf(q.DeleteMessages(ctx, time.Now(), some)) },
		"titles":        func(q *db.Queries) error { return errOf(q.RedactTitlesInEvents(ctx, some, 10)) },
		"title sources": func(q *db.Queries) error { return errOf(q.ListTitleSources(ctx, thread)) },
		"nothing old": func(q *db.Queries) error {
			return errOf(q.ListOldMessages(ctx, db.ListOldMessagesParams{ChannelID: ids.Of(hidden.ID), MaxRows: 10_000}))
		},
		"events behind hidden ones": func(q *db.Queries) error {
			return errOf(q.ListEventSeqsOfChannels(ctx, db.ListEventSeqsOfChannelsParams{Targets: append(some, ids.Of(alerts.ID)), After: passedOver + 100, Until: math.MaxInt64, MaxRows: 10}))
		},
		"open runs": func(q *db.Queries) error { return errOf(q.ListRuns(ctx, []string{"queued"}, ids.None, 10)) },
		"a rare action": func(q *db.Queries) error {
			return errOf(q.ListAuditEvents(ctx, db.ListAuditEventsParams{Action: "instance.restore", MaxRows: 10}))
		},
		"a rare target": func(q *db.Queries) error {
			return errOf(q.ListAuditEvents(ctx, db.ListAuditEventsParams{TargetID: some[0], MaxRows: 10}))
		},
	}
	check := func(when string) {
		for name, query := range queries {
			tx, err := pool.Pool.Begin(ctx)
			if err != nil {
				t.Fatal(err)
			}
			const fetched = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class WHERE relname ~ '^(messages|events|runs|audit_events)'`
			var before, after int
			err = errors.Join(tx.QueryRow(ctx, fetched).Scan(&before), query(db.New(tx)), tx.QueryRow(ctx, fetched).Scan(&after), tx.Rollback(ctx))
			if err != nil || after-before > 200 {
				t.Errorf("%s: %s read %d rows: %v", when, name, after-before, err)
			}
		}
	}
	check("empty")

	addMessages(n, alerts, passedOver)
	addMessages(n, hidden, passedOver)
	exec(n, `UPDATE messages SET deleted_at = now() WHERE thread_id = $1 AND thread_seq > 5`, alerts.Thread)
	exec(n, `UPDATE threads SET last_deleted_seq = $2::bigint, deleted_count = $2::bigint - 5 WHERE id = $1`, alerts.Thread, passedOver)
	exec(n, `INSERT INTO runs SELECT gen_random_uuid(), $1, gen_random_uuid(), $1, 'completed', now(), now() FROM generate_series(1, 5000)`, owner)
	exec(n, `INSERT INTO audit_events SELECT gen_random_uuid(), now(), $1, 'session.create', 'allow', $1, '', 1, '{}' FROM generate_series(1, 5000)`, owner)
	// The first read marks the index entries of deleted rows as dead, as a vacuum would remove them.
	servertest.Eventually(t, "old versions of rows to be passed over", func() bool {
		tx, _ := pool.Pool.Begin(ctx)
		defer func() { _ = tx.Rollback(ctx) }()
		const returned = "SELECT pg_stat_get_xact_tuples_returned('messages_thread'::regclass)"
		var before, after int
		err := errors.Join(tx.QueryRow(ctx, returned).Scan(&before), queries["a page of messages"](db.New(tx)), tx.QueryRow(ctx, returned).Scan(&after))
		return err == nil && after-before < 200
	})
	check("full")
	exec(n, "ANALYZE messages, events, runs, audit_events, threads")
	check("analyzed")
}

func TestEventsBehindHiddenOnesComeInOneCall(t *testing.T) {
	n := start(t)
	owner, alerts, hidden, other := n.Owner(), n.Alerts(), n.Channel("hidden", "text"), n.Channel("other", "text")
	elsewhere := owner.Post("/spaces", J{"name": "Elsewhere"}).Want(201).Text("id")
	inSpace := owner.Post("/spaces/"+elsewhere+"/channels", J{"name": "ops"}).Want(201).Text("main_thread_id")
	sam := member(n, "sam", alerts, "read")
	n.Grant(sam.ID, other, "read")
	owner.Post("/grants", J{"subject_id": sam.ID, "target_kind": "space", "target_id": elsewhere, "level": "read"}).Want(201)
	after := "after=" + strconv.Itoa(newestSeq(n))

	var want []string
	for i, thread := range []string{alerts.Thread, inSpace, other.Thread, alerts.Thread} {
		addMessages(n, hidden, 6000)
		want = append(want, strconv.Itoa(i), "Edited")
		patch(owner, "/messages/"+say(owner, thread, strconv.Itoa(i)), J{"content_md": "Edited"}).Want(200)
	}
	addMessages(n, hidden, 6000)
	const contents, newest = "items.#.payload.message.content_md", "seq"

	list := sam.Get("/events?"+after).Want(200).Has("next_cursor", "", newest, strconv.Itoa(newestSeq(n)))
	wantList(t, "the list", texts(list, contents), want...)
	wantList(t, "one channel", texts(owner.Get("/events?channel_id="+other.ID+"&"+after).Has("next_cursor", ""), contents), "2", "Edited")
	sam.Get("/events?channel_id="+hidden.ID+"&"+after).Want(200).Has("items.#", "0", "next_cursor", "")
	n.User("robin").Get("/events?"+after).Want(200).Has("items.#", "0", "next_cursor", "")

	var paged []string
	for page := sam.Get("/events?limit=3&" + after); ; page = sam.Get("/events?limit=3&after=" + page.Text(newest)) {
		if paged = append(paged, texts(page, contents)...); page.Text("next_cursor") == "" {
			break
		}
		page.Has("items.#", "3")
	}
	wantList(t, "in pages", paged, want...)

	for name, watch := range transports {
		events := watch(sam, after)
		wantList(t, name, events.texts(len(want)), want...)
		say(owner, alerts.Thread, name)
		wantList(t, name+", once it has caught up", events.texts(1), name)
		want = append(want, name)
	}
}
