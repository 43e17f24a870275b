package outgoing

import (
	"encoding/binary"

	"example.com/bothy/server/ids"
)

// A delivery's id is computed, which spares each row a column and an index. It is a UUIDv7 with the time of
// its event, whose 74 free bits hold the lane and then the seq.
const (
	seqBits     = 50
	laneLowBits = 62 - seqBits
)

func deliveryID(event ids.ID, lane int32, seq int64) ids.ID {
	id := event
	binary.BigEndian.PutUint16(id[6:], 0x7000|uint16(lane>>laneLowBits))
	binary.BigEndian.PutUint64(id[8:], 1<<63|uint64(lane&(1<<laneLowBits-1))<<seqBits|uint64(seq))
	return id
}

// placeOf returns where the delivery with an id would be.
func placeOf(id ids.ID) (lane int32, seq int64) {
	high, low := binary.BigEndian.Uint16(id[6:])&0x0fff, binary.BigEndian.Uint64(id[8:])
	return int32(high)<<laneLowBits | int32(low>>seqBits)&(1<<laneLowBits-1), int64(low & (1<<seqBits - 1))
}
