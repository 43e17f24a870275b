package admission

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallerWaitsOnlyBehindItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, finish := CallerLimiter{Concurrency: 2, Capacity: 5}, make(chan struct{})
		var started, refused atomic.Int32
		for range 7 {
			go func() {
				if errors.Is(l.Do(t.Context(), alex, func() error { started.Add(1); <-finish; return nil }), errQueueFull) {
					refused.Add(1)
				}
			}()
		}
		if synctest.Wait(); started.Load() != 2 || refused.Load() != 2 {
			t.Errorf("%d calls run and %d were refused, want 2 of each", started.Load(), refused.Load())
		}
		if err := l.Do(t.Context(), sam, func() error { return io.EOF }); !errors.Is(err, io.EOF) {
			t.Errorf("another caller got %v, want the result of its work", err)
		}
		close(finish)
		if synctest.Wait(); started.Load() != 5 || len(l.queues) != 0 {
			t.Errorf("%d calls ran, and %d queues are left", started.Load(), len(l.queues))
		}
	})
}

func TestCallThatGivesUpLeavesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := CallerLimiter{Concurrency: 1, Capacity: 2}
		go func() { _ = l.Do(t.Context(), alex, func() error { time.Sleep(time.Minute); return nil }) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := l.Do(ctx, alex, func() error { return nil }); !errors.Is(err, errQueueFull) {
			t.Errorf("a call past its deadline got %v", err)
		}
		check(t, l.Do(t.Context(), alex, func() error { return nil }))
	})
}

func TestPanicFreesTheSlot(t *testing.T) {
	l := CallerLimiter{Concurrency: 1, Capacity: 1}
	func() {
		defer func() { _ = recover() }()
		_ = l.Do(t.Context(), alex, func() error { panic("in a handler") })
	}()
	check(t, l.Do(t.Context(), alex, func() error { return nil }))
}
