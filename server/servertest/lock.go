package servertest

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// HoldLock keeps every write waiting until release is called or the test ends. Its session stays busy
// meanwhile, or a node would end it as one that has frozen.
func (n *Node) HoldLock() (release func()) {
	n.T.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, n.Config.Database.URL.Reveal())
	if err == nil {
		_, err = conn.Exec(ctx, "BEGIN; SELECT FROM log_head FOR UPDATE")
	}
	if err != nil {
		n.T.Fatal(err)
	}
	var released atomic.Bool
	var holder sync.WaitGroup
	holder.Go(func() {
		defer conn.Close(ctx)
		for !released.Load() && !conn.IsClosed() {
			_, _ = conn.Exec(ctx, "SELECT pg_sleep(0.01)")
		}
	})
	release = func() { released.Store(true); holder.Wait() }
	n.T.Cleanup(release)
	return release
}

// LockWaiters counts the sessions of the node's database that wait for a lock.
func (n *Node) LockWaiters() (waiters int) {
	n.T.Helper()
	const query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
	if err := n.DB.QueryRow(n.T.Context(), query).Scan(&waiters); err != nil {
		n.T.Fatal(err)
	}
	return waiters
}
