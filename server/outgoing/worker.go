package outgoing

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/bothy/server/store/jobs"
)

const (
	// sweepEvery bounds the wait of a lane that nothing has woken: its retry is due, or its lease has run out.
	sweepEvery = time.Second
	// sweepGap is the least time between two sweeps.
	sweepGap = 10 * time.Millisecond
	// stopGrace is how long a stop waits for the attempts in flight. One that is cut off is sent again.
	stopGrace = 3 * time.Second
)

// worker is the delivering side of one node.
type worker struct {
	*Service
	events   eventCache
	recorder *recorder
	hours    hours
	// turns bounds the connections that couriers take from the pool, so that posts never queue behind them.
	turns     chan struct{}
	sweepSoon chan struct{}
	complain  rate.Sometimes
	// stopping ends first. attempts ends after the grace, and cuts off what is still in flight.
	stopping, attempts context.Context
	running            sync.WaitGroup

	mu       sync.Mutex
	couriers map[int32]*courier
	// resting holds the lanes that could not be claimed since the last sweep.
	resting map[int32]bool
}

// Run queues and sends deliveries until ctx ends, and then gives its leases back. Any number of nodes may
// run it.
func (s *Service) Run(ctx context.Context) {
	attempts, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	w := &worker{
		Service: s, stopping: ctx, attempts: attempts,
		events: eventCache{log: s.Log, render: s.openEnvelope}, recorder: newRecorder(attempts, s),
		turns: make(chan struct{}, max(1, s.db.Pool.Config().MaxConns/4)), sweepSoon: make(chan struct{}, 1),
		complain: rate.Sometimes{Interval: time.Minute},
		couriers: map[int32]*courier{}, resting: map[int32]bool{},
	}
	w.running.Go(func() { (&consumer{worker: w}).run(ctx) })

	for tick := time.Tick(sweepEvery); ctx.Err() == nil; jobs.Sleep(ctx, sweepGap) {
		w.trouble(w.step(ctx, w.sweep))
		select {
		case <-tick:
			w.trouble(w.step(ctx, w.saveHours))
		case <-w.sweepSoon:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(stopGrace, cutOff).Stop()
	w.running.Wait()
	w.lastly(w.saveHours)
}

// sweep wakes every lane that has something due and is not another node's.
func (w *worker) sweep(ctx context.Context) error {
	due, err := w.db.ListDueLanes(ctx, w.Log.Time())
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.resting)
	for _, l := range due {
		w.resting[l.Lane] = l.Leased
		w.wakeLocked(l.Lane)
	}
	return err
}

func (w *worker) wake(lanes ...int32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, lane := range lanes {
		w.wakeLocked(lane)
	}
}

func (w *worker) wakeLocked(lane int32) {
	if c := w.couriers[lane]; c != nil {
		signal(c.woken)
	} else if !w.resting[lane] && w.stopping.Err() == nil {
		c = &courier{worker: w, lane: lane, woken: make(chan struct{}, 1)}
		w.couriers[lane] = c
		w.running.Go(func() { w.retire(c, c.run()) })
	}
}

// retire forgets a courier that has ended. A wake-up that came too late for it starts the next.
func (w *worker) retire(c *courier, claimed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.couriers, c.lane)
	w.resting[c.lane] = !claimed // A sweep may have taken this node's own lease for another's.
	if len(c.woken) > 0 {
		signal(w.sweepSoon)
	}
}

// step runs one step of bookkeeping within its timeout.
func (w *worker) step(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, w.DatabaseTimeout)
	defer cancel()
	return do(ctx)
}

// inTurn is [worker.step] for a courier, which first waits for one of the turns.
func (w *worker) inTurn(do func(context.Context) error) error {
	select {
	case w.turns <- struct{}{}:
		defer func() { <-w.turns }()
		return w.step(w.attempts, do)
	case <-w.attempts.Done():
		return w.attempts.Err()
	}
}

// lastly runs a step that is worth a short wait even when the node is stopping.
func (w *worker) lastly(do func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.attempts), stopGrace)
	defer cancel()
	w.trouble(do(ctx))
}

// trouble logs a failure of the bookkeeping, though not once per lane and second.
func (w *worker) trouble(err error) {
	if err != nil && w.stopping.Err() == nil {
		w.complain.Do(func() { w.logger.Warn("webhook deliveries are held up and will go on by themselves", "error", err) })
	}
}

// signal wakes the reader of c, unless a wake-up is waiting already.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
