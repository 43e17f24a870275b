package eventlog

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
)

// A page ends at whichever of these comes first, so that a slow reader holds little memory.
const (
	pageEvents    = 500
	pageTextBytes = 512 << 10
)

// ErrResync says that the events after a cursor are no longer all there.
var ErrResync = fault.New(fault.ResyncRequired,
	"The log does not go on from this seq: its events are no longer kept, or it was never handed out. Read the current state again, then go on without after.")

// Page is a run of events, for any reader. The events are shared and must not be changed.
type Page struct {
	Events []*Event
	// Seq is how far the log has been read.
	Seq int64
	// More says that the log already goes on after Seq.
	More bool
	// Versions was read after the events, so it covers every change that came before them.
	Versions
}

// Bounds returns the cursors that lie before the oldest event that is kept and after the newest.
func (l *Log) Bounds(ctx context.Context) (oldest, newest int64, err error) {
	head, err := l.DB.GetLogHead(ctx, 0)
	return head.ExpiredSeq, head.Seq, err
}

// Read returns the events that follow after, or [ErrResync].
func (l *Log) Read(ctx context.Context, after int64) (Page, error) {
	return l.read(ctx, after, pageEvents)
}

func (l *Log) read(ctx context.Context, after int64, limit int32) (Page, error) {
	rows, err := l.DB.ListEvents(ctx, after, limit)
	if err != nil {
		return Page{}, err
	}
	return l.pageOf(ctx, after, rows, after)
}

// readChannels is [Log.read] for the channels that are among targets or in spaces that are, up to a seq that has
// been committed. Its cost does not depend on what other channels have.
func (l *Log) readChannels(ctx context.Context, targets []ids.ID, after, until int64, limit int32) (Page, error) {
	seqs, err := l.DB.ListEventSeqsOfChannels(ctx, db.ListEventSeqsOfChannelsParams{Targets: targets, After: after, Until: until, MaxRows: limit})
	if err != nil {
		return Page{}, err
	}
	rows, err := l.getRows(ctx, seqs)
	if err != nil {
		return Page{}, err
	}
	if len(seqs) == int(limit) {
		until = after
	}
	return l.pageOf(ctx, after, rows, until)
}

// pageOf returns as many of the rows as fit a page. If all do, the page has read at least as far as scanned.
func (l *Log) pageOf(ctx context.Context, after int64, rows []db.ListEventsRow, scanned int64) (Page, error) {
	// The head is read after the rows, so that retention which ran before their query shows in it.
	head, err := l.head(ctx, after)
	if err != nil {
		return Page{}, err
	}
	page := Page{Seq: after, Versions: head.Versions}
	count := 0
	for text := 0; count < len(rows) && text < pageTextBytes; count++ {
		text += int(rows[count].Event.MessageBytes)
		page.Seq = rows[count].Event.Seq
	}
	if count == len(rows) {
		page.Seq = max(page.Seq, scanned)
	}
	page.More = after < page.Seq && page.Seq < head.Seq
	if page.Events, err = l.assemble(ctx, rows[:count]); err != nil {
		return Page{}, err
	}
	return page, l.dropDeletedTitles(ctx, page.Events)
}

// dropDeletedTitles checks the titles in events again. They were read before the page's versions, unlike the text
// of messages, so one that was deleted in between would be cached as if it were current.
func (l *Log) dropDeletedTitles(ctx context.Context, events []*Event) error {
	titled := map[int64]*Thread{}
	for _, e := range events {
		if e.Thread != nil && e.Thread.Title != "" {
			titled[e.Seq] = e.Thread
		}
	}
	if len(titled) == 0 {
		return nil
	}
	kept, err := l.DB.FilterTitledEvents(ctx, slices.Collect(maps.Keys(titled)))
	for _, seq := range kept {
		delete(titled, seq)
	}
	for _, thread := range titled {
		thread.Title = ""
	}
	return err
}

// head is the newest seq of the log, and the versions at that moment.
type head struct {
	Seq int64
	Versions
}

// head returns the state of the log, or [ErrResync] if it does not go on from cursor.
func (l *Log) head(ctx context.Context, cursor int64) (head, error) {
	row, err := l.DB.GetLogHead(ctx, cursor)
	if err != nil {
		return head{}, err
	}
	if cursor < row.ExpiredSeq || cursor > row.Seq || row.CursorLost {
		return head{}, ErrResync
	}
	h := head{row.Seq, VersionsOf(row.RightsVersion, row.RedactionVersion, row.SubscriptionsVersion)}
	l.Rights.Saw(h.Rights)
	l.tail.sawRedaction(h.Redaction)
	return h, nil
}

// Get returns those of the events with the given seqs that are still kept, in order.
func (l *Log) Get(ctx context.Context, seqs []int64) ([]*Event, error) {
	rows, err := l.getRows(ctx, seqs)
	if err != nil {
		return nil, err
	}
	return l.assemble(ctx, rows)
}

func (l *Log) getRows(ctx context.Context, seqs []int64) ([]db.ListEventsRow, error) {
	found, err := l.DB.GetEvents(ctx, seqs)
	rows := make([]db.ListEventsRow, len(found))
	for i, row := range found {
		rows[i] = db.ListEventsRow(row)
	}
	return rows, err
}

// assemble turns rows into events, each with its message as it was then.
func (l *Log) assemble(ctx context.Context, rows []db.ListEventsRow) ([]*Event, error) {
	events := make([]*Event, len(rows))
	bySeq := make(map[int64]*Event, len(rows))
	var want struct {
		seqs     []int64
		ids      []ids.ID
		versions []int32
	}
	for i, row := range rows {
		r := row.Event
		e := &Event{
			ID: r.ID, Seq: r.Seq, Type: eventtype.Type(r.Type), OccurredAt: r.OccurredAt, ActorID: r.ActorID, ActorKind: row.ActorKind,
			SpaceID: r.SpaceID, ChannelID: r.ChannelID, ThreadID: r.ThreadID, Audience: r.AudienceID,
		}
		if r.Payload != nil {
			if err := json.Unmarshal(r.Payload, &e.Snapshot); err != nil {
				return nil, err
			}
		}
		if !r.MessageID.IsZero() {
			e.Message = &Message{ChannelID: r.ChannelID, Message: db.Message{ID: r.MessageID, Version: r.MessageVersion}}
			want.seqs = append(want.seqs, r.Seq)
			want.ids = append(want.ids, r.MessageID)
			want.versions = append(want.versions, r.MessageVersion)
		}
		events[i], bySeq[r.Seq] = e, e
	}
	if len(want.seqs) == 0 {
		return events, nil
	}

	versions, err := l.DB.GetMessageVersions(ctx, want.seqs, want.ids, want.versions)
	for _, v := range versions {
		m := bySeq[v.Seq].Message
		then := v.Message
		if then.Version != m.Version {
			then.Version, then.EditedAt, then.MentionIds, then.ContentMD = m.Version, v.OldEditedAt, v.OldMentionIds, ""
			if v.OldContentMD != nil {
				then.ContentMD = *v.OldContentMD
			}
		}
		m.Message, m.Author, m.TriggerState = then, v.Principal, v.TriggerState
	}
	return events, err
}
