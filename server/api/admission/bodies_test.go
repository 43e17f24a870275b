package admission

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func loadBody(t *testing.T, b *Bodies, declared, actual int64) (release func(), err error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return b.Load(ctx, declared, func() int64 { return actual })
}

func TestBodyWaitsForRoomUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBodies(100)
		release, err := loadBody(t, b, 60, 60)
		check(t, err)
		if _, err := loadBody(t, b, 60, 60); !errors.Is(err, errBodies) {
			t.Errorf("a body that does not fit got %v", err)
		}
		if _, err := b.keep(60); !errors.Is(err, errBodies) {
			t.Errorf("a body that cannot wait got %v", err)
		}
		time.AfterFunc(time.Second, release)
		_, err = loadBody(t, b, 60, 60)
		check(t, err)
	})
}

func TestBodyHoldsOnlyItsActualSize(t *testing.T) {
	for _, size := range []struct{ declared, actual, held int64 }{{100, 10, 10}, {500, 10, 10}, {500, 500, 100}, {10, 11, 10}} {
		b := NewBodies(100)
		release, err := loadBody(t, b, size.declared, size.actual)
		check(t, err)
		if !b.held.TryAcquire(100-size.held) || b.held.TryAcquire(1) {
			t.Errorf("%+v: another amount is held", size)
		}
		if release(); !b.held.TryAcquire(size.held) {
			t.Errorf("%+v: not all was released", size)
		}
	}
}

func TestOnlyAShareOfTheBodiesIsParsedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := NewBodies(100), time.Now()
		release, err := b.keep(20)
		check(t, err)
		time.AfterFunc(time.Second, release)
		_, err = b.keep(20)
		if check(t, err); time.Since(began) != time.Second {
			t.Errorf("the second body waited %v for the first", time.Since(began))
		}
	})
}
