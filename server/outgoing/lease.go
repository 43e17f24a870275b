package outgoing

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
)

// lease is a courier's hold on its lane. Its times are by this node's monotonic clock and are taken before
// the database is asked, so they end no later than the lease does there.
type lease struct {
	epoch int64
	// After renewAt, an attempt might not end within the lease.
	renewAt time.Time
}

// margin is how much longer a lease is than an attempt. Half of it is worked in, and half is spare.
func (s *Service) margin() time.Duration { return min(max(s.Timeout/3, time.Second), 5*time.Second) }

func (s *Service) term() time.Duration { return s.Timeout + s.margin() }

func (l lease) leaseIsShort() bool { return !time.Now().Before(l.renewAt) }

// deadline is that of an attempt. It holds even if the process was frozen since it last checked its lease.
func (c *courier) deadline() time.Time {
	return time.Now().Add(c.Timeout + min(0, time.Until(c.renewAt)))
}

// claim finds no row if the lane is leased or not yet due.
func (c *courier) claim(ctx context.Context) (err error) {
	c.renewAt = time.Now().Add(c.margin() / 2)
	c.epoch, err = c.db.ClaimLane(ctx, c.term(), c.lane, c.Log.Time())
	return err
}

func (c *courier) renew(ctx context.Context) error {
	renewAt := time.Now().Add(c.margin() / 2)
	held, err := c.db.ExtendLease(ctx, c.term(), c.lane, c.epoch)
	if err != nil {
		return err
	}
	if held == 0 {
		return errLetGo
	}
	c.renewAt = renewAt
	return nil
}

func (c *courier) release() {
	end := func(ctx context.Context) error {
		_, err := c.db.ExtendLease(ctx, 0, c.lane, c.epoch)
		return err
	}
	if c.inTurn(end) != nil {
		c.lastly(end)
	}
}

// lock returns the lane, which stays the courier's until the transaction of q ends.
func (c *courier) lock(ctx context.Context, q *db.Queries) (db.WebhookLane, error) {
	lane, err := q.LockLane(ctx, c.lane)
	if err == nil && lane.Epoch != c.epoch {
		err = errLetGo
	}
	return lane, err
}
