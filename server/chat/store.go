package chat

import (
	"context"
	"strings"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// storeIn writes the plan in tx, in one round trip.
func (p *Plan) storeIn(ctx context.Context, tx *eventlog.Tx) error {
	return postgres.Pipeline(ctx, tx.Conn, func(q *db.Queries) error { return p.store(ctx, q) })
}

// store writes the plan with one statement per table that it touches. The messages come last, because
// only they return something: see [postgres.Pipeline].
func (p *Plan) store(ctx context.Context, q *db.Queries) error {
	for _, write := range []func(context.Context, *db.Queries) error{
		p.storeThreads, p.storeEdits, p.storeEvents, p.storeMessages,
	} {
		if err := write(ctx, q); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) storeThreads(ctx context.Context, q *db.Queries) error {
	if len(p.threads) == 0 {
		return nil
	}
	c := db.InsertThreadsParams{Now: p.Now}
	for _, t := range p.threads {
		c.Ids, c.ChannelIds, c.Kinds = append(c.Ids, t.ID), append(c.ChannelIds, t.ChannelID), append(c.Kinds, string(t.Kind))
		c.Titles, c.ParentIds, c.CreatorIds = append(c.Titles, t.Title), append(c.ParentIds, t.ParentMessageID), append(c.CreatorIds, t.CreatedBy)
		c.TitleSourceIds = append(c.TitleSourceIds, t.TitleSourceID)
	}
	return q.InsertThreads(ctx, c)
}

func (p *Plan) storeEdits(ctx context.Context, q *db.Queries) error {
	if len(p.edits) == 0 {
		return nil
	}
	c := db.EditMessagesParams{Now: p.Now}
	for _, m := range p.edits {
		c.Ids, c.Contents, c.Mentions = append(c.Ids, m.ID), append(c.Contents, m.ContentMD), append(c.Mentions, joined(m.MentionIds))
	}
	return q.EditMessages(ctx, c)
}

func (p *Plan) storeEvents(ctx context.Context, q *db.Queries) error {
	return eventlog.Append(ctx, q, p.Now, p.events)
}

func (p *Plan) storeMessages(ctx context.Context, q *db.Queries) (err error) {
	n := len(p.messages)
	switch n {
	case 0:
		return nil
	case 1: // As in [eventlog.Append].
		m := p.messages[0]
		m.ThreadSeq, err = q.InsertMessage(ctx, db.InsertMessageParams{
			ID: m.ID, ThreadID: m.ThreadID, AuthorID: m.AuthorID, ClientMsgID: m.ClientMsgID, Origin: m.Origin,
			MentionIds: m.MentionIds, ContentMD: m.ContentMD, CreatedAt: p.Now,
		})
		return err
	}
	c := db.InsertMessagesParams{
		Now: p.Now, Ids: make([]ids.ID, n), ThreadIndexes: make([]int32, n), Ranks: make([]int32, n),
		AuthorIds: make([]ids.ID, n), ClientMsgIds: make([]ids.ID, n), Origins: make([]string, n),
		Mentions: make([]string, n), Contents: make([]string, n),
	}
	type position struct{ index, rank int32 }
	last := map[ids.ID]position{}
	for i, m := range p.messages {
		at, seen := last[m.ThreadID]
		if !seen {
			c.ThreadIds = append(c.ThreadIds, m.ThreadID)
			at.index = int32(len(c.ThreadIds)) // SQL counts from 1.
		}
		at.rank++
		last[m.ThreadID] = at
		c.Ids[i], c.ThreadIndexes[i], c.Ranks[i] = m.ID, at.index, at.rank
		c.AuthorIds[i], c.ClientMsgIds[i], c.Origins[i] = m.AuthorID, m.ClientMsgID, string(m.Origin)
		c.Mentions[i], c.Contents[i] = joined(m.MentionIds), m.ContentMD
	}
	seqs, err := q.InsertMessages(ctx, c)
	for i, seq := range seqs {
		p.messages[i].ThreadSeq = seq
	}
	return err
}

// joined writes a list as text, because an array of lists of different lengths cannot be a parameter.
func joined(list []ids.ID) string {
	if len(list) == 0 {
		return ""
	}
	texts := make([]string, len(list))
	for i, id := range list {
		texts[i] = id.String()
	}
	return "{" + strings.Join(texts, ",") + "}"
}
