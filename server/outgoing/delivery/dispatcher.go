package delivery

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
	// minSweepInterval is the least time between two sweeps.
	minSweepInterval = 10 * time.Millisecond
	// shutdownGrace is how long shutdown waits for the attempts in flight. One that is aborted is sent again.
	shutdownGrace = 3 * time.Second
)

// dispatcher runs the lane workers of one node, and holds what they share.
type dispatcher struct {
	*Sender
	events   eventCache
	recorder *recorder
	problems *problemQueue
	counts   hourlyCounts
	// dbSlots bounds the connections that lane workers take from the pool, so that requests never queue behind them.
	dbSlots   chan struct{}
	sweepSoon chan struct{}
	errorLog  rate.Sometimes
	// stopping ends when shutdown begins, and aborting ends shutdownGrace later.
	stopping, aborting context.Context
	running            sync.WaitGroup

	mu      sync.Mutex
	workers map[int32]*laneWorker
	// unclaimable holds the lanes that were leased or not yet due. Only the next sweep tries them again.
	unclaimable map[int32]bool
}

// Run queues and sends deliveries until ctx ends, and then releases its leases. Any number of nodes may run it.
func (s *Sender) Run(ctx context.Context) {
	aborting, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	d := &dispatcher{
		Sender: s, stopping: ctx, aborting: aborting,
		events: eventCache{log: s.Log, render: s.envelopePrefix}, recorder: newRecorder(aborting, s), problems: newProblemQueue(aborting, s),
		dbSlots: make(chan struct{}, max(1, s.db.Pool.Config().MaxConns/4)), sweepSoon: make(chan struct{}, 1),
		errorLog: rate.Sometimes{Interval: time.Minute},
		workers:  map[int32]*laneWorker{}, unclaimable: map[int32]bool{},
	}
	d.running.Go(func() { (&consumer{dispatcher: d}).run(ctx) })

	for tick := time.Tick(sweepEvery); ctx.Err() == nil; jobs.Sleep(ctx, minSweepInterval) {
		d.logError(d.withTimeout(ctx, d.sweep))
		select {
		case <-tick:
			d.logError(d.withTimeout(ctx, d.saveCounts))
		case <-d.sweepSoon:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(shutdownGrace, abort).Stop()
	d.running.Wait()
	d.runOnShutdown(d.saveCounts)
}

// sweep wakes every lane that has something due and is not leased by another node.
func (d *dispatcher) sweep(ctx context.Context) error {
	due, err := d.db.ListDueLanes(ctx, d.Log.Time())
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.unclaimable)
	for _, l := range due {
		d.unclaimable[l.Lane] = l.Leased
		d.wakeLocked(l.Lane)
	}
	return err
}

// wake tells the workers of lanes to read them again, and starts those that are missing.
func (d *dispatcher) wake(lanes ...int32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, lane := range lanes {
		d.wakeLocked(lane)
	}
}

func (d *dispatcher) wakeLocked(lane int32) {
	if w := d.workers[lane]; w != nil {
		signal(w.woken)
	} else if !d.unclaimable[lane] && d.stopping.Err() == nil {
		w = &laneWorker{dispatcher: d, lane: lane, woken: make(chan struct{}, 1)}
		d.workers[lane] = w
		d.running.Go(func() { d.remove(w, w.run()) })
	}
}

// remove forgets a worker that has ended. If it missed a wake-up, a sweep starts its successor.
func (d *dispatcher) remove(w *laneWorker, claimed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.workers, w.lane)
	d.unclaimable[w.lane] = !claimed // A sweep may have marked the lane because of this worker's own lease.
	if len(w.woken) > 0 {
		signal(d.sweepSoon)
	}
}

// withTimeout runs one step of work in the database.
func (s *Sender) withTimeout(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.DatabaseTimeout)
	defer cancel()
	return do(ctx)
}

// withDBSlot is [Sender.withTimeout] for a lane worker, which first waits for one of the dbSlots.
func (d *dispatcher) withDBSlot(do func(context.Context) error) error {
	select {
	case d.dbSlots <- struct{}{}:
		defer func() { <-d.dbSlots }()
		return d.withTimeout(d.aborting, do)
	case <-d.aborting.Done():
		return d.aborting.Err()
	}
}

// runOnShutdown runs a step that is worth a short wait even after everything else has been aborted.
func (d *dispatcher) runOnShutdown(do func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(d.aborting), shutdownGrace)
	defer cancel()
	d.logError(do(ctx))
}

// logError logs err unless it is nil. It is rate limited, because in an outage every lane fails again and again.
func (d *dispatcher) logError(err error) {
	if err != nil && d.stopping.Err() == nil {
		d.errorLog.Do(func() { d.logger.Warn("webhook deliveries are held up and will go on by themselves", "error", err) })
	}
}

// signal wakes the reader of c, unless a wake-up is waiting already.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
