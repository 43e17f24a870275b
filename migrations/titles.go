package migrations

import (
	"context"
	"database/sql"

	"github.com/pressly/goose/v3"

	"example.com/bothy/server/base/excerpt"
)

// titleSources notes which stored titles repeat a message. It is in Go because that takes [excerpt.Repeats]: the
// database's locale may know no letters but those of ASCII.
var titleSources = goose.NewGoMigration(8, &goose.GoFunc{RunTx: noteTitleSources}, nil)

// titleCandidates lists the messages that a title may come from: the parent, which a moved thread has lost but its
// thread.created event may still name, and the first. Each comes with its present text and, if it has been edited,
// with the one from when the thread began.
const titleCandidates = `
	DECLARE candidates CURSOR FOR
	SELECT t.id, t.title, m.id, m.content_md, coalesce((
		SELECT r.content_md FROM message_revisions r WHERE r.message_id = m.id AND r.replaced_at > t.created_at ORDER BY r.version LIMIT 1), '')
	FROM threads t
	LEFT JOIN (
		SELECT thread_id, nullif(payload -> 'thread' ->> 'parent_message_id', '')::uuid AS parent_id FROM events WHERE type = 'thread.created'
	) created ON created.thread_id = t.id
	CROSS JOIN LATERAL (VALUES
		(coalesce(t.parent_message_id, created.parent_id)),
		((SELECT id FROM messages WHERE thread_id = t.id AND thread_seq = 1 AND deleted_at IS NULL))
	) candidate (id)
	JOIN messages m ON m.id = candidate.id AND m.deleted_at IS NULL
	WHERE t.kind = 'topic'`

func noteTitleSources(ctx context.Context, tx *sql.Tx) error {
	// All rows are read. Without a hash join, which a role that is set up for a pooler has turned off, that is quadratic.
	const planner = "SET LOCAL cursor_tuple_fraction = 1; SET LOCAL enable_hashjoin = on; SET LOCAL enable_seqscan = on;"
	if _, err := tx.ExecContext(ctx, planner+titleCandidates); err != nil {
		return err
	}
	for {
		threads, messages, fetched, err := fetchRepeats(ctx, tx)
		if err != nil || fetched == 0 {
			return err
		}
		// Where the title repeats both, the older one is the parent.
		_, err = tx.ExecContext(ctx, `
			UPDATE threads t SET title_source_id = least(t.title_source_id, found.message_id::uuid), title_repeats = true
			FROM (SELECT thread_id, min(message_id) AS message_id FROM unnest($1::text[], $2::text[]) pair (thread_id, message_id) GROUP BY 1) found
			WHERE t.id = found.thread_id::uuid`, threads, messages)
		if err != nil {
			return err
		}
	}
}

func fetchRepeats(ctx context.Context, tx *sql.Tx) (threads, messages []string, fetched int, err error) {
	rows, err := tx.QueryContext(ctx, "FETCH 5000 FROM candidates")
	if err != nil {
		return nil, nil, 0, err
	}
	defer rows.Close()
	for ; rows.Next(); fetched++ {
		var thread, title, message, text, earlier string
		if err := rows.Scan(&thread, &title, &message, &text, &earlier); err != nil {
			return nil, nil, 0, err
		}
		if excerpt.Repeats(title, text) || excerpt.Repeats(title, earlier) {
			threads, messages = append(threads, thread), append(messages, message)
		}
	}
	return threads, messages, fetched, rows.Err()
}
