package rpc

import (
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"
	"pgregory.net/rapid"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/ids"
)

func TestPagesOfAnySizeGiveEachRowOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfDistinct(rapid.Int64Min(1), rapid.ID).Draw(t, "rows")
		slices.Sort(rows)
		fetch := func(after int64, limit int32) ([]int64, error) {
			rest := rows[slices.Index(rows, after)+1:]
			return rest[:min(len(rest), int(limit))], nil
		}
		var got []int64
		for next := new(""); next != nil; {
			request := &bothyv1.ListSpacesRequest{Cursor: *next, Limit: new(rapid.Int32Range(1, 5).Draw(t, "limit"))}
			items, cursor, err := page(request, fetch, func(row int64) int64 { return row }, wrapperspb.Int64)
			if err != nil || len(items) == 0 && len(rows) > 0 || len(items) > int(request.GetLimit()) {
				t.Fatalf("got %d items and %v", len(items), err)
			}
			for _, item := range items {
				got = append(got, item.GetValue())
			}
			next = cursor
		}
		if !slices.Equal(got, rows) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestACursorIsBoundToItsListAndFilter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Draw(t, "name")
		cursor, err := encodeCursor(&bothyv1.ListChannelsRequest{Name: name}, ids.New())
		if err != nil {
			t.Fatal(err)
		}
		for _, other := range []listRequest{
			&bothyv1.ListChannelsRequest{Name: name + "s", Cursor: *cursor},
			&bothyv1.ListChannelsRequest{Name: name, Cursor: *cursor + "A"},
			&bothyv1.ListChannelsRequest{Name: name, Cursor: (*cursor)[:rapid.IntRange(1, len(*cursor)-1).Draw(t, "length")]},
			&bothyv1.ListPrincipalsRequest{Handle: name, Cursor: *cursor},
		} {
			if err := decodeCursor(other, new(ids.ID)); !errors.Is(err, errCursor) {
				t.Fatalf("%v: got %v", other, err)
			}
		}
	})
}

func FuzzDecodeCursor(f *testing.F) {
	right, _ := encodeCursor(&bothyv1.ListSpacesRequest{}, ids.New())
	for _, seed := range []string{*right, *right + "=", "\n", "junk"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		var at ids.ID
		switch err := decodeCursor(&bothyv1.ListSpacesRequest{Cursor: cursor}, &at); {
		case err != nil && !errors.Is(err, errCursor):
			t.Errorf("got %v", err)
		case err == nil && cursor != "" && len(cursor) < len(*right):
			t.Errorf("%q is taken for %s", cursor, at)
		}
	})
}
