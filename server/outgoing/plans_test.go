package outgoing_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing"
	"example.com/bothy/server/store/postgres"
)

// TestNoQueryReadsTheWholeHistory counts blocks, first with plans that were made for empty tables.
func TestNoQueryReadsTheWholeHistory(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t, role(config.RoleAPI)), t.Context()
	w.subscribe(nil)
	w.sql(`ALTER TABLE webhook_history SET (autovacuum_enabled = false); ALTER TABLE webhook_queue SET (autovacuum_enabled = false);
		ANALYZE webhook_history, webhook_queue`)
	pool, err := postgres.Open(ctx, postgres.Options{URL: w.Config.Database.URL, DirectURL: w.Config.Database.URL, MaxConnections: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()

	const head = 1_000_001
	now := time.Now()
	errOf := func(_ any, err error) error { return err }
	find := func(seq int64) func(*db.Queries) error {
		return func(q *db.Queries) error {
			if _, err := outgoing.FindDelivery(ctx, q, outgoing.DeliveryID(ids.New(), 1, seq)); !errors.Is(err, fault.ErrNotFound) {
				return err
			}
			return nil // The event's id is a guess, which is checked after all has been read.
		}
	}
	queries := map[string]func(*db.Queries) error{
		"read":  func(q *db.Queries) error { return errOf(q.ReadLane(ctx, db.ReadLaneParams{Lane: 1, MaxRows: 50})) },
		"sweep": func(q *db.Queries) error { return errOf(q.ListDueLanes(ctx, now)) },
		"record": func(q *db.Queries) error {
			return errOf(q.RecordSuccesses(ctx, db.RecordSuccessesParams{
				Lanes: []int32{1}, Epochs: []int64{0}, Seqs: []int64{head}, Entries: []int32{0}, StartedAt: []time.Time{now}, DurationMs: []int32{1}, ResponseCodes: []int32{200},
			}))
		},
		"give up": func(q *db.Queries) error {
			return errOf(q.GiveUpDeliveries(ctx, db.GiveUpDeliveriesParams{Lane: 1, FromSeq: head, UntilSeq: head, MaxRows: 1}))
		},
		"pending": func(q *db.Queries) error {
			return errOf(q.ListQueued(ctx, db.ListQueuedParams{Lane: 1, BeforeSeq: math.MaxInt64, MaxRows: 20}))
		},
		"ended": func(q *db.Queries) error {
			return errOf(q.ListEnded(ctx, db.ListEndedParams{Lane: 1, BeforeSeq: head / 2, MaxRows: 20}))
		},
		"dead": func(q *db.Queries) error {
			return errOf(q.ListGivenUp(ctx, db.ListGivenUpParams{Lane: 1, BeforeSeq: head, Status: db.DeliveryStatusDead, MaxRows: 20}))
		},
		"attempts": func(q *db.Queries) error {
			return errOf(q.ListAttempts(ctx, db.ListAttemptsParams{Lane: 1, Seq: head / 2, BeforeEntry: 9, MaxRows: 20}))
		},
		"find after many attempts": find(head + 1),
		"find what does not exist": find(2 * head),
		"retention": func(q *db.Queries) error {
			return errOf(q.ExpireHistory(ctx, db.ExpireHistoryParams{Lane: 1, MaxRows: 20, Before: now.Add(time.Hour)}))
		},
	}
	for _, next := range []string{
		`INSERT INTO webhook_history SELECT i, now(), now(), gen_random_uuid(), 1, 1, 1, 1, 200,
			CASE i WHEN 7 THEN 'dead' ELSE 'succeeded' END::delivery_status, true, '' FROM generate_series(1, 1000000) i;
		INSERT INTO webhook_queue SELECT i, now(), gen_random_uuid(), 1, 1 FROM generate_series(1000001, 1100000) i;
		INSERT INTO webhook_history SELECT 1000002, now(), now(), gen_random_uuid(), 1, i, i, 1, 429, 'pending', true, 'throttled' FROM generate_series(1, 20000) i`,
		"ANALYZE webhook_history, webhook_queue",
		"",
	} {
		for name, query := range queries {
			tx, err := pool.Pool.Begin(ctx)
			if err != nil {
				t.Fatal(err)
			}
			const fetched = `SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::bigint FROM pg_class WHERE relname >= 'webhook_h' AND relname < 'webhook_r'`
			var before, after int
			err = errors.Join(tx.QueryRow(ctx, fetched).Scan(&before), query(db.New(tx)), tx.QueryRow(ctx, fetched).Scan(&after), tx.Rollback(ctx))
			if blocks := after - before; err != nil || blocks > 300 || next == "" && blocks == 0 {
				t.Errorf("%s read %d blocks before %.20q: %v", name, blocks, next, err)
			}
		}
		w.sql(next)
	}
}
