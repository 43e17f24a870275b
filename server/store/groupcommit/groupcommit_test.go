package groupcommit_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"example.com/bothy/server/store/groupcommit"
)

func TestWhatArrivesDuringACommitSharesTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commits := make(chan []int)
		q := groupcommit.Queue[int]{
			Pick:   func(waiting []int) ([]int, []int) { n := min(len(waiting), 2); return waiting[:n], waiting[n:] },
			Commit: func(group []int) { commits <- group },
		}
		for range 2 { // The second time, the queue has fallen idle in between.
			go q.Add(1)
			synctest.Wait()
			q.Add(2)
			q.Add(3)
			q.Add(4)
			for _, want := range [][]int{{1}, {2, 3}, {4}} {
				if got := <-commits; !slices.Equal(got, want) {
					t.Fatalf("committed %v, want %v", got, want)
				}
			}
			synctest.Wait()
		}
	})
}
