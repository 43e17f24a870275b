package chat

import (
	"context"
	"slices"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/jobs"
)

// searchRows is how many candidates retention looks for at once, without the log's lock.
const searchRows = 10_000

// ExpireMessages deletes the messages that have outlived their channel's retention, and the threads that this empties.
func (s *Service) ExpireMessages(ctx context.Context) error {
	channels, err := s.log.DB.ListChannelsWithRetention(ctx)
	for i := 0; i < len(channels) && err == nil; i++ {
		if err = s.expireMessages(ctx, channels[i]); err == nil {
			err = s.expireThreads(ctx, channels[i])
		}
	}
	return err
}

func (s *Service) expireMessages(ctx context.Context, channel db.Channel) error {
	search := db.ListOldMessagesParams{ChannelID: channel.ID, Before: s.log.Now().Add(-channel.Retention), MaxRows: searchRows}
	for {
		old, err := s.log.DB.ListOldMessages(ctx, search)
		if err != nil || len(old) == 0 {
			return err
		}
		candidates := make([]ids.ID, len(old))
		for i, m := range old {
			candidates[i], search.FromThread, search.AfterSeq = m.ID, m.ThreadID, m.ThreadSeq
		}
		if err := s.expire(ctx, channel.ID, candidates, deleteOldMessages); err != nil {
			return err
		}
	}
}

func (s *Service) expireThreads(ctx context.Context, channel db.Channel) error {
	search := db.ListOldEmptyThreadsParams{ChannelID: channel.ID, Before: s.log.Now().Add(-channel.Retention), MaxRows: searchRows}
	for {
		candidates, err := s.log.DB.ListOldEmptyThreads(ctx, search)
		if err != nil || len(candidates) == 0 {
			return err
		}
		search.After = candidates[len(candidates)-1]
		if err := s.expire(ctx, channel.ID, candidates, s.deleteOldThreads); err != nil {
			return err
		}
	}
}

// expiry is one batch of retention. The candidates were found without the log's lock, so each is checked again:
// its thread may have moved or got a new message, or the retention may have become longer.
type expiry struct {
	channel    *ChannelInfo
	before     time.Time
	candidates []ids.ID
	limit      int32
}

// expire passes candidates to remove in batches. A batch for which remove reports more is passed again.
func (s *Service) expire(ctx context.Context, channelID ids.ID, candidates []ids.ID, remove func(context.Context, *eventlog.Tx, expiry) (more bool, _ error)) error {
	return s.log.InBatches(ctx, authz.System, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		channel, err := loadChannel(ctx, tx.Queries, channelID)
		if err != nil || channel.Retention == 0 {
			return false, err
		}
		batch := candidates[:min(len(candidates), int(limit))]
		more, err := remove(ctx, tx, expiry{channel, tx.Now.Add(-channel.Retention), batch, limit})
		if err == nil && !more {
			candidates = candidates[len(batch):]
		}
		return len(candidates) > 0, err
	})
}

func deleteOldMessages(ctx context.Context, tx *eventlog.Tx, e expiry) (more bool, err error) {
	messages, err := tx.FilterOldMessages(ctx, e.candidates, e.before, e.channel.ID)
	if err != nil {
		return false, err
	}
	if more, err := eventlog.Cleanup(ctx, tx, messages, e.limit, deleteRevisions, clearTitles); more || err != nil {
		return more, err
	}
	_, err = deleteMessages(ctx, tx, e.channel, messages)
	return false, err
}

func (s *Service) deleteOldThreads(ctx context.Context, tx *eventlog.Tx, e expiry) (more bool, err error) {
	threads, err := tx.FilterOldEmptyThreads(ctx, e.candidates, e.channel.ID, e.before)
	if err != nil || len(threads) == 0 {
		return false, err
	}
	if more, err := eventlog.Cleanup(ctx, tx, threads, e.limit, append(slices.Clip(s.BeforeThreadsDeleted), redactTitles)...); more || err != nil {
		return more, err
	}
	events, err := threadEvents(ctx, tx, eventtype.ThreadDeleted, threads)
	if err != nil {
		return false, err
	}
	for _, event := range events {
		event.Thread.Title = ""
	}
	if err := tx.DeleteThreads(ctx, threads); err != nil {
		return false, err
	}
	return false, tx.Emit(ctx, events...)
}

// PurgeHistory removes old texts and the rows of deleted messages. Only events refer to them, so those from before
// the same time must be gone. Deleting a message also removes its old texts, so those go under the log's lock.
func (s *Service) PurgeHistory(ctx context.Context, before time.Time, batch int32) error {
	err := s.log.Drain(ctx, authz.System, func(tx *eventlog.Tx, limit int32) (int64, error) { return tx.PurgeRevisions(ctx, before, limit) })
	if err != nil {
		return err
	}
	return jobs.InBatches(ctx, batch, func(ctx context.Context, limit int32) (int64, error) {
		return s.log.DB.PurgeDeletedMessages(ctx, before, limit)
	})
}
