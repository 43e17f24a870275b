package chat

import (
	"context"
	"errors"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/jobs"
)

// ExpireMessages deletes the messages that have outlived their channel's retention, batch at a time.
// It searches without the log's lock, and takes that only to delete.
func (s *Service) ExpireMessages(ctx context.Context, batch int32) error {
	for {
		err := s.expireMessages(ctx, batch)
		if !errors.Is(err, authz.ErrStale) {
			return err
		}
	}
}

func (s *Service) expireMessages(ctx context.Context, batch int32) error {
	channels, err := s.log.DB.ListChannelsWithRetention(ctx)
	if err != nil {
		return err
	}
	for _, channel := range channels {
		// Each batch raises the rights version, so posts need the turn that they get between two.
		var from db.ListOldMessagesRow
		err := jobs.InBatches(ctx, batch, func(ctx context.Context, limit int32) (int64, error) {
			return s.expireBatch(ctx, channel.ID, &from, limit)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// expireBatch deletes the old messages of a channel that follow from, moves that past them, and returns how
// many. It commits on the rights version that it searched on, so that a thread that moved or a longer
// retention is spared.
func (s *Service) expireBatch(ctx context.Context, channel ids.ID, from *db.ListOldMessagesRow, batch int32) (int64, error) {
	actor := authz.System
	var err error
	if actor.Rights, err = s.log.Rights.Current(ctx); err != nil {
		return 0, err
	}
	place, err := s.Place(ctx, actor.Rights, channel)
	if err != nil || place.Retention == 0 {
		return 0, err
	}
	old, err := s.log.DB.ListOldMessages(ctx, db.ListOldMessagesParams{
		ChannelID: channel, FromThread: from.ThreadID, AfterSeq: from.ThreadSeq, Before: s.log.Now().Add(-place.Retention), MaxRows: batch,
	})
	if err != nil || len(old) == 0 {
		return 0, err
	}
	messages := make([]ids.ID, len(old))
	for i, m := range old {
		messages[i] = m.ID
	}
	*from = old[len(old)-1]
	return int64(len(old)), s.log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		_, err := deleteMessages(ctx, tx, place, messages...)
		return err
	})
}

// PurgeHistory removes up to limit old texts and as many rows of deleted messages, and returns how many
// went. Only events refer to them, so those from before the same time must be gone.
func (s *Service) PurgeHistory(ctx context.Context, before time.Time, limit int32) (int64, error) {
	revisions, err := s.log.DB.PurgeRevisions(ctx, before, limit)
	if err != nil {
		return 0, err
	}
	messages, err := s.log.DB.PurgeDeletedMessages(ctx, before, limit)
	return revisions + messages, err
}
