package main

import (
	"errors"
	"os"
	"strconv"
	"time"
)

// interference compares posting while something else is going on with posting alone. It comes late,
// because retention eats into the fill.
func (b *bench) interference() {
	alone := posting("alone", overREST, busy, plain)
	b.rates("Posts a second, REST", alone,
		whileDelivering(1, alone), whileDelivering(50, alone),
		&figure{name: "while a backup runs", over: alone, fullOnly: true, sample: (*node).postRateInBackup},
		&figure{name: "while retention runs", over: alone, fullOnly: true, sample: (*node).postRateInRetention},
	)
}

func whileDelivering(subscriptions int, alone *figure) *figure {
	return &figure{name: "while delivering to " + plural(subscriptions, "subscription"), over: alone, sample: func(n *node) float64 {
		s := n.newSubscriber()
		defer s.remove()
		s.subscribe(healthyPath, subscriptions)
		before, rate := n.receiver.taken.Load(), n.postRate(overREST, busy, plain)
		if n.receiver.taken.Load()-before < int64(subscriptions) {
			check(errors.New("the posts starved the deliveries"))
		}
		return rate
	}}
}

func (n *node) postRateInBackup() float64 {
	backup, ended := n.command("backup", "-"), make(chan *os.ProcessState, 1)
	check(backup.Start())
	go func() {
		_ = backup.Wait() // It is meant to be interrupted.
		ended <- backup.ProcessState
	}()
	time.Sleep(n.span / 2)
	rate := n.postRate(overREST, busy, plain)
	if len(ended) > 0 {
		check(errors.New("the backup ended before the sample did, with " + (<-ended).String()))
	}
	check(backup.Process.Signal(os.Interrupt))
	<-ended
	return rate
}

// postRateInRetention ages the oldest events and schedules the job that removes them.
func (n *node) postRateInRetention() float64 {
	expired := func() string { return n.sql("SELECT expired_seq FROM log_head") }
	before, last := expired(), n.sql("SELECT min(seq) + $1::bigint FROM events", strconv.Itoa(n.messages/10))
	n.sql(`UPDATE events SET occurred_at = 'epoch' WHERE seq <= $1::bigint;
		INSERT INTO river_job (kind, args, max_attempts) VALUES ('chore', '{"name": "event retention"}', 1)`, last)
	n.await("retention to start", func() bool { return expired() != before })
	rate := n.postRate(overREST, busy, plain)
	if expired() == last {
		check(errors.New("retention ended before the sample did: use a shorter -span or more -messages"))
	}
	n.await("retention to end", func() bool { return expired() == last })
	return rate
}
