package chat

import (
	"cmp"
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// NewChannel describes a channel to create.
type NewChannel struct {
	Space       ids.ID
	Name, Topic string
	Kind        db.ChannelKind
}

// CreateChannel creates a channel.
func (s *Service) CreateChannel(ctx context.Context, actor authz.Actor, c NewChannel) (db.Channel, error) {
	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (db.Channel, error) { return AddChannel(ctx, tx, c) })
}

// AddChannel creates a channel as part of a larger change.
func AddChannel(ctx context.Context, tx *eventlog.Tx, c NewChannel) (db.Channel, error) {
	var main ids.ID
	if c.Kind == db.ChannelKindText {
		main = ids.New()
	}
	channel, err := tx.InsertChannel(ctx, db.InsertChannelParams{
		ID: ids.New(), SpaceID: c.Space, Name: c.Name, Kind: c.Kind, Topic: c.Topic, MainThreadID: main, CreatedAt: tx.Now,
	})
	if err != nil {
		return channel, explainName(err)
	}
	p := Plan{Now: tx.Now, events: []eventlog.Event{channelEvent(eventtype.ChannelCreated, tx, channel)}}
	if !main.IsZero() {
		p.threads = append(p.threads, db.Thread{ID: main, ChannelID: channel.ID, Kind: db.ThreadKindMain, CreatedBy: tx.Actor.ID})
	}
	if err := p.storeIn(ctx, tx); err != nil {
		return channel, err
	}
	return channel, tx.Audit(ctx, "channel.create", channel.ID, audit.With("space_id", c.Space))
}

// ChannelChange holds the settings to change. What is nil stays.
type ChannelChange struct {
	Name, Topic *string
	ReadOnly    *bool
	Retention   *time.Duration
}

// UpdateChannel changes the settings of a channel.
func (s *Service) UpdateChannel(ctx context.Context, actor authz.Actor, id ids.ID, change ChannelChange) (db.Channel, error) {
	if r := change.Retention; r != nil && 0 < *r && *r < time.Hour { // Deleting is final, and 6m is easily meant as months.
		return db.Channel{}, fault.At("/retention", fault.Invalid, "Give at least an hour. Six months are 180d, or 15552000s.")
	}
	return s.updateChannel(ctx, actor, "channel.update", id, func(c *db.Channel) {
		c.Name = *cmp.Or(change.Name, &c.Name)
		c.Topic = *cmp.Or(change.Topic, &c.Topic)
		c.ReadOnly = *cmp.Or(change.ReadOnly, &c.ReadOnly)
		c.Retention = *cmp.Or(change.Retention, &c.Retention)
	})
}

// SetFreeResponse sets whether messages in a channel trigger the operator without a mention.
func (s *Service) SetFreeResponse(ctx context.Context, actor authz.Actor, id ids.ID, on bool) (db.Channel, error) {
	return s.updateChannel(ctx, actor, "channel.set_behavior", id, func(c *db.Channel) { c.FreeResponse = on })
}

// ArchiveChannel ends all writing in a channel, for good.
func (s *Service) ArchiveChannel(ctx context.Context, actor authz.Actor, id ids.ID) error {
	return s.log.InBatches(ctx, actor, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		if more, err := eventlog.Cleanup(ctx, tx, id, limit, s.BeforeArchived...); more || err != nil {
			return more, err
		}
		_, err := changeChannel(ctx, tx, "channel.archive", eventtype.ChannelArchived, id, func(c *db.Channel) {
			c.ArchivedAt = cmp.Or(c.ArchivedAt, &tx.Now)
		})
		return false, err
	})
}

func (s *Service) updateChannel(ctx context.Context, actor authz.Actor, action audit.Action, id ids.ID, change func(*db.Channel)) (db.Channel, error) {
	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (db.Channel, error) {
		return changeChannel(ctx, tx, action, eventtype.ChannelUpdated, id, change)
	})
}

func changeChannel(ctx context.Context, tx *eventlog.Tx, action audit.Action, event eventtype.Type, id ids.ID, change func(*db.Channel)) (db.Channel, error) {
	old, err := loadChannel(ctx, tx.Queries, id)
	if err != nil {
		return db.Channel{}, err
	}
	c := old.Channel
	change(&c)
	if c != old.Channel {
		err := tx.UpdateChannel(ctx, db.UpdateChannelParams{
			ID: id, Name: c.Name, Topic: c.Topic, ReadOnly: c.ReadOnly, FreeResponse: c.FreeResponse,
			Retention: c.Retention, ArchivedAt: c.ArchivedAt,
		})
		if err != nil {
			return c, explainName(err)
		}
		if err := tx.Emit(ctx, channelEvent(event, tx, c)); err != nil {
			return c, err
		}
	}
	return c, tx.Audit(ctx, action, id, audit.With("read_only", c.ReadOnly), audit.With("free_response", c.FreeResponse),
		audit.With("retention", c.Retention.String()), audit.Changed(c != old.Channel))
}

func channelEvent(t eventtype.Type, tx *eventlog.Tx, c db.Channel) eventlog.Event {
	e := (&ChannelInfo{Channel: c}).Event(t, tx.Actor.ID, ids.None)
	e.Channel = eventlog.ChannelOf(c)
	return e
}

func explainName(err error) error {
	if postgres.Violates(err, "channels_name") {
		return fault.Conflicting(NameTaken, "The space has a channel of this name. Choose another.")
	}
	return err
}
