package chat

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/excerpt"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// titleSource is a message that a thread's title may have been taken from: the one that the thread grew from, or
// its first. Deleting it clears a title that repeats it.
type titleSource = db.ListTitleSourcesRow

// sourceOf returns the first of the candidates that title repeats, or no id.
func sourceOf(title string, candidates ...titleSource) ids.ID {
	for _, c := range candidates {
		if excerpt.Repeats(title, c.ContentMD) {
			return c.ID
		}
	}
	return ids.None
}

// clearTitles is the [eventlog.Dependents] that removes the titles which repeat messages that are being deleted,
// from threads and from their events.
func clearTitles(ctx context.Context, tx *eventlog.Tx, messages []ids.ID, limit int32) (int64, error) {
	threads, err := tx.ListThreadsTitledFrom(ctx, messages, limit)
	if err != nil || len(threads) == 0 {
		return 0, err
	}
	if redacted, err := redactTitles(ctx, tx, threads, limit); err != nil || redacted == int64(limit) {
		return redacted, err
	}
	if err := tx.ClearRepeatedTitles(ctx, threads); err != nil {
		return 0, err
	}
	// Also for a thread that keeps its title, which its earlier events have just lost.
	events, err := threadEvents(ctx, tx, eventtype.ThreadUpdated, threads)
	if err != nil {
		return 0, err
	}
	return int64(len(threads)), tx.Emit(ctx, events...)
}

// redactTitles is the [eventlog.Dependents] that removes the titles from the events of threads.
func redactTitles(ctx context.Context, tx *eventlog.Tx, threads []ids.ID, limit int32) (int64, error) {
	return tx.RedactTitlesInEvents(ctx, threads, limit)
}
