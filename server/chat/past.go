package chat

import (
	"cmp"
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
)

// clockSkew is how far the clock of a sender may be off.
const clockSkew = time.Minute

// past is what the database already holds about a group of posts.
type past struct {
	receipts map[Key]*db.PostReceipt
	slots    map[Key]*db.GetSlotsRow
	// stored holds the messages of an attempt that committed although its answer was lost.
	stored map[ids.ID]*db.Message
}

// loadPast reads what the database holds under the keys of a group, and asks nothing if it has none. After
// an attempt whose answer was lost, it also looks for the messages themselves.
func loadPast(ctx context.Context, q *db.Queries, group []*item, lostAttempt bool) (before past, err error) {
	var receiptOwners, receiptKeys, clientMsgIDs, slotOwners, slotKeys, messages []ids.ID
	for _, it := range group {
		if r := it.post.Receipt; r != nil {
			receiptOwners, receiptKeys = append(receiptOwners, r.Owner), append(receiptKeys, r.Value)
			clientMsgIDs = append(clientMsgIDs, it.post.ClientMsgID)
		}
		if s := it.post.Slot; s != nil {
			slotOwners, slotKeys = append(slotOwners, s.Owner), append(slotKeys, s.Value)
		}
		if lostAttempt {
			messages = append(messages, it.messageID)
		}
	}

	if len(receiptKeys) > 0 {
		receipts, err := q.GetReceipts(ctx, receiptOwners, receiptKeys, clientMsgIDs)
		if err != nil {
			return before, err
		}
		before.receipts = byKey(receipts, func(r *db.PostReceipt) Key { return Key{r.OwnerID, r.Key} })
	}
	if len(slotKeys) > 0 {
		slots, err := q.GetSlots(ctx, slotOwners, slotKeys)
		if err != nil {
			return before, err
		}
		before.slots = byKey(slots, func(s *db.GetSlotsRow) Key { return Key{s.OwnerID, s.Key} })
	}
	if len(messages) > 0 {
		stored, err := q.GetStoredMessages(ctx, messages)
		if err != nil {
			return before, err
		}
		before.stored = byKey(stored, func(m *db.Message) ids.ID { return m.ID })
	}
	return before, nil
}

func byKey[K comparable, Row any](rows []Row, key func(*Row) K) map[K]*Row {
	found := make(map[K]*Row, len(rows))
	for i := range rows {
		found[key(&rows[i])] = &rows[i]
	}
	return found
}

// held returns the slot whose message post should edit, or nil. A message that has left the channel is out
// of its reach.
func (b past) held(post *Post, now time.Time) *db.GetSlotsRow {
	if post.Slot == nil {
		return nil
	}
	held := b.slots[post.Slot.Key]
	if held == nil || held.ChannelID != post.Place.ID {
		return nil
	}
	changedAt, since := cmp.Or(held.Message.EditedAt, &held.Message.CreatedAt), post.Slot.Since
	reopened := held.Closed && !post.Slot.Close
	// See [Slot.Since]. A start in the future says only that the sender's clock is wrong.
	laterStory := since.After(changedAt.Add(clockSkew)) && since.Before(now.Add(clockSkew))
	if reopened || laterStory {
		return nil
	}
	return held
}
