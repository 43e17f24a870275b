package instance

import (
	"context"

	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// Maintenance is the switch that stops writes.
type Maintenance struct {
	log   *eventlog.Log
	state *authz.Cache[struct{}, bool]
}

// NewMaintenance returns the switch.
func NewMaintenance(log *eventlog.Log) *Maintenance {
	return &Maintenance{log, authz.NewCache(func(ctx context.Context, _ struct{}) (bool, error) {
		row, err := log.DB.GetInstance(ctx)
		return row.Maintenance, err
	})}
}

// On reports whether the instance is in maintenance.
func (m *Maintenance) On(ctx context.Context, rights authz.Version) (bool, error) {
	return m.state.Get(ctx, rights, struct{}{})
}

// Set turns maintenance on or off.
func (m *Maintenance) Set(ctx context.Context, actor authz.Actor, enabled bool) error {
	return m.log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		changed, err := tx.SetMaintenance(ctx, enabled)
		if err != nil {
			return err
		}
		return tx.Audit(ctx, "instance.maintenance", ids.None, audit.With("enabled", enabled), audit.Changed(changed > 0))
	})
}
