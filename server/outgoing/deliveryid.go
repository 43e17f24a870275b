package outgoing

import (
	"encoding/binary"

	"example.com/bothy/server/base/ids"
)

// A delivery's id is computed, which spares each row a column and an index. It is a UUIDv7 with the time of
// its event, whose 74 free bits hold a 24-bit prefix and then the low 50 bits of the seq. The prefix is the
// other 3 bits of the seq, which it has only after a restore, and then 21 bits of lane.
const (
	laneBits   = 21
	seqLowBits = 50
	// prefixLowBits is how much of the prefix follows the UUID's variant. The rest follows its version.
	prefixLowBits = 12
)

func deliveryID(event ids.ID, lane int32, seq int64) ids.ID {
	id, prefix := event, uint64(seq)>>seqLowBits<<laneBits|uint64(lane)
	binary.BigEndian.PutUint16(id[6:], 0x7000|uint16(prefix>>prefixLowBits))
	binary.BigEndian.PutUint64(id[8:], 1<<63|lowBits(prefix, prefixLowBits)<<seqLowBits|lowBits(uint64(seq), seqLowBits))
	return id
}

// parseDeliveryID returns the lane and the seq that an id holds.
func parseDeliveryID(id ids.ID) (lane int32, seq int64) {
	high, low := uint64(binary.BigEndian.Uint16(id[6:])&0x0fff), binary.BigEndian.Uint64(id[8:])
	prefix := high<<prefixLowBits | lowBits(low>>seqLowBits, prefixLowBits)
	return int32(lowBits(prefix, laneBits)), int64(prefix>>laneBits<<seqLowBits | lowBits(low, seqLowBits))
}

func lowBits(value uint64, n int) uint64 { return value & (1<<n - 1) }
