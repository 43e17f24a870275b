package chat

import (
	"bytes"
	"context"
	"crypto/sha256"
	"strings"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// macBytes is the length of what a receipt keeps of its request. It tells a MAC from a plain hash.
const macBytes = 16

var errKeyReused = fault.New(fault.IdempotencyKeyReuse,
	"This client_msg_id, Idempotency-Key or delivery id was used for other content. Use a new one for each message.")

// Receipt is the [Part] that makes a post happen once. The same key again is a replay if the request is the same
// too, and is refused otherwise. It is kept for good, so it holds a MAC of the request: a plain hash would confirm
// guesses at a text that has been deleted.
type Receipt struct {
	key  Key
	hash [sha256.Size]byte
	mac  []byte
}

// NewReceipt returns the receipt for a request under a key.
func (s *Service) NewReceipt(key Key, request []byte) *Receipt {
	hash := sha256.Sum256(request)
	return &Receipt{key, hash, s.macOf(hash[:])}
}

// SetClientMsgID gives a post a client_msg_id, and a receipt over the members of the request as they were sent.
func (s *Service) SetClientMsgID(post *Post, id ids.ID, request ...string) {
	post.ClientMsgID = id
	// No member can hold a NUL, so they cannot run into each other.
	post.Parts = append(post.Parts, s.NewReceipt(Key{post.Author.ID, id}, []byte(strings.Join(request, "\x00"))))
}

func (s *Service) macOf(hash []byte) []byte {
	mac := s.pepper.MAC(append([]byte("receipt "), hash...))
	return mac[:macBytes]
}

// Key implements [Part].
func (r *Receipt) Key() Key { return r.key }

// Join implements [Part].
func (r *Receipt) Join(g *Group, post *Post) Planner {
	all := ParticipantOf[receipts](g)
	all.owners, all.keys = append(all.owners, r.key.Owner), append(all.keys, r.key.Value)
	all.clientMsgIDs = append(all.clientMsgIDs, post.ClientMsgID)

	return func(next func() (Posted, error)) (Posted, error) {
		if first := all.stored[r.key]; first != nil {
			if !bytes.Equal(first.RequestHash, r.mac) && !bytes.Equal(first.RequestHash, r.hash[:]) { // See [Service.ConvertReceipts].
				return Posted{}, errKeyReused
			}
			return Posted{Replayed, &eventlog.Message{Message: db.Message{ID: first.MessageID}}, first.ThreadID}, nil
		}
		posted, err := next()
		if posted.Message != nil {
			c := &all.added
			c.OwnerIds, c.Keys, c.RequestHashes = append(c.OwnerIds, r.key.Owner), append(c.Keys, r.key.Value), append(c.RequestHashes, r.mac)
			c.MessageIds, c.ThreadIds = append(c.MessageIds, posted.Message.ID), append(c.ThreadIds, posted.Thread)
		}
		return posted, err
	}
}

// receipts is the [Participant] of [Receipt].
type receipts struct {
	owners, keys, clientMsgIDs []ids.ID
	stored                     map[Key]*db.PostReceipt
	added                      db.InsertReceiptsParams
}

func (all *receipts) Load(ctx context.Context, q *db.Queries) error {
	rows, err := q.GetReceipts(ctx, all.owners, all.keys, all.clientMsgIDs)
	all.stored = byKey(rows, func(r *db.PostReceipt) Key { return Key{r.OwnerID, r.Key} })
	return err
}

func (all *receipts) Store(ctx context.Context, q *db.Queries, _ time.Time) error {
	if len(all.added.Keys) == 0 {
		return nil
	}
	return q.InsertReceipts(ctx, all.added)
}

// ConvertReceipts replaces up to limit plain hashes, as storage format 1 has them, with their MACs, and returns
// how many. A migration cannot do that, because the pepper is not in the database.
func (s *Service) ConvertReceipts(ctx context.Context, limit int32) (int64, error) {
	plain, err := s.log.DB.ListPlainReceipts(ctx, limit)
	if err != nil || len(plain) == 0 {
		return 0, err
	}
	var owners, keys []ids.ID
	var macs [][]byte
	for _, r := range plain {
		owners, keys, macs = append(owners, r.OwnerID), append(keys, r.Key), append(macs, s.macOf(r.RequestHash))
	}
	return int64(len(plain)), s.log.DB.SetReceiptHashes(ctx, owners, keys, macs)
}
