package outgoing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/egress"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/outgoing/sign"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// HMACNotEnabled is the field code for rotating a secret that does not exist.
const HMACNotEnabled fault.FieldCode = "hmac_not_enabled"

// Settings holds what an owner can set on a subscription. What is nil or zero stays; a list or a map that
// is empty but not nil removes what was there.
type Settings struct {
	URL           *string
	Types         []eventtype.Type
	Channels      []ids.ID
	IncludeOwn    *bool
	Headers       map[string]secret.Text
	NotifyChannel ids.ID
	HMAC          *bool
	RotateHMAC    bool
}

// Issued is a subscription, with its HMAC secret if that is new.
type Issued struct {
	Subscription
	Secret secret.Text
}

// apply checks settings and puts them into sub. It returns the HMAC secret if they call for a new one.
func (s *Service) apply(ctx context.Context, tx *eventlog.Tx, app apps.App, sub *db.WebhookSubscription, set Settings) (secret.Text, error) {
	if app.State == db.AppStateUninstalled {
		return "", apps.ErrUninstalled
	}
	if set.URL != nil {
		if err := s.checkURL("/url", *set.URL); err != nil {
			return "", err
		}
		sub.URL = *set.URL
	}
	if len(set.Types) > 0 {
		if err := checkTypes(app, set.Types); err != nil {
			return "", err
		}
		sub.EventTypes = words.As[string](set.Types)
	}
	sub.IncludeOwn = *cmp.Or(set.IncludeOwn, &sub.IncludeOwn)
	if set.Headers != nil {
		if err := s.sealHeaders(sub, set.Headers); err != nil {
			return "", err
		}
	}
	if err := applyChannels(ctx, tx, sub, set); err != nil {
		return "", err
	}
	return s.applyHMAC(tx, sub, set)
}

func (s *Service) checkURL(pointer, address string) error {
	_, err := s.hosts.Check(address)
	if refusal, ok := errors.AsType[*egress.HostError](err); ok {
		return fault.New(fault.WebhookHostNotAllowed, fmt.Sprintf("Deliveries may not go to this host and port. To allow them, %s and restart Bothy.", refusal))
	}
	if err != nil {
		return fault.At(pointer, fault.Invalid, fmt.Sprintf("This cannot be the address of a receiver: %s.", err))
	}
	return nil
}

func checkTypes(app apps.App, types []eventtype.Type) error {
	if err := apps.CheckSubscribable("/event_types", types); err != nil {
		return err
	}
	for i, t := range types {
		if !slices.Contains(app.Consent.Events, t) {
			return fault.At(fmt.Sprintf("/event_types/%d", i), apps.NotGranted,
				fmt.Sprintf("The app has not been granted %s. Add it to the app's event_subscriptions first.", t))
		}
	}
	return nil
}

func applyChannels(ctx context.Context, tx *eventlog.Tx, sub *db.WebhookSubscription, set Settings) error {
	const unknown = "There is no channel with this id."
	if set.Channels != nil {
		missing, err := tx.ListMissingChannels(ctx, set.Channels)
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			return fault.At(fmt.Sprintf("/channel_ids/%d", slices.Index(set.Channels, missing[0])), fault.Invalid, unknown)
		}
		sub.ChannelIds = nil
		for _, id := range set.Channels {
			if !slices.Contains(sub.ChannelIds, id) {
				sub.ChannelIds = append(sub.ChannelIds, id)
			}
		}
	}
	if set.NotifyChannel.IsZero() {
		return nil
	}
	row, err := tx.GetChannel(ctx, set.NotifyChannel)
	switch {
	case postgres.IsNoRows(err):
		return fault.At("/notify_channel_id", fault.Invalid, unknown)
	case err == nil && row.Channel.ArchivedAt != nil:
		return fault.At("/notify_channel_id", fault.Invalid, "This channel is archived and takes no notices. Name another.")
	}
	sub.NotifyChannelID = set.NotifyChannel
	return err
}

func (s *Service) applyHMAC(tx *eventlog.Tx, sub *db.WebhookSubscription, set Settings) (secret.Text, error) {
	was := sub.HMACEnabled
	sub.HMACEnabled = *cmp.Or(set.HMAC, &was)
	switch {
	case !sub.HMACEnabled && set.RotateHMAC:
		return "", fault.At("/rotate_hmac_secret", HMACNotEnabled, "There is no secret to rotate. Set enable_hmac to get one.")
	case !sub.HMACEnabled, was && !set.RotateHMAC:
		return "", nil
	}
	sub.HMACGeneration, sub.HMACPreviousUntil = sub.HMACGeneration+1, nil
	if was {
		sub.HMACPreviousUntil = new(tx.Now.Add(s.overlap))
	}
	return sign.Secret(sign.Derive(s.master, sub.ID, sub.HMACGeneration)), nil
}
