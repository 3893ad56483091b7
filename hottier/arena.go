package hottier

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/frazildb/frazil/internal/position"
)

// An arena is entries, one after another in chunks. A place is an entry's chunk, and then its offset in words.
type arena [][]byte

const (
	word       = 8
	chunkBytes = 1 << 20
	offsetBits = 17

	// An entry is its header, its key, and room for its row.
	atNumber, atPartition, atKeyLength, atRowLength, atRoom, atSchema, headerBytes = 0, 8, 12, 16, 20, 24, 28
	deleted                                                                        = math.MaxUint32 // as a row's length
)

type entry []byte

func (e entry) field(at int) uint32 { return binary.LittleEndian.Uint32(e[at:]) }
func (e entry) key() []byte         { return slices.Clip(e[headerBytes : headerBytes+e.field(atKeyLength)]) }
func (e entry) size() int           { return int(headerBytes + e.field(atKeyLength) + e.field(atRoom)) }

func (e entry) value() Entry {
	length := e.field(atRowLength)
	if length == deleted {
		return Entry{}
	}
	ref := position.Ref{Partition: e.field(atPartition), Number: binary.LittleEndian.Uint64(e[atNumber:])}
	return Entry{Ref: ref, Row: e[headerBytes+e.field(atKeyLength):][:length], schema: e.field(atSchema)}
}

func placeOf(chunk, offset int) uint32 { return uint32(chunk<<offsetBits | offset/word) }

func (a arena) at(place uint32) entry { return a[place>>offsetBits][place&(1<<offsetBits-1)*word:] }

// sort orders places by their keys.
func (a arena) sort(places []uint32) {
	// Most comparisons are settled by a key's first bytes, without a trip to the arena.
	type sorted struct {
		high, low uint64
		place     uint32
	}
	order := make([]sorted, len(places))
	for i, place := range places {
		var start [16]byte
		copy(start[:], a.at(place).key())
		order[i] = sorted{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:]), place}
	}
	slices.SortFunc(order, func(x, y sorted) int {
		switch {
		case x.high != y.high:
			return cmp.Compare(x.high, y.high)
		case x.low != y.low:
			return cmp.Compare(x.low, y.low)
		}
		return bytes.Compare(a.at(x.place).key(), a.at(y.place).key())
	})
	for i := range order {
		places[i] = order[i].place
	}
}

// merge joins two sorted runs of places. Of two with one key it keeps one.
func (a arena) merge(x, y []uint32) []uint32 {
	merged := make([]uint32, 0, len(x)+len(y))
	for len(x) > 0 && len(y) > 0 {
		switch bytes.Compare(a.at(x[0]).key(), a.at(y[0]).key()) {
		case -1:
			merged, x = append(merged, x[0]), x[1:]
		case 1:
			merged, y = append(merged, y[0]), y[1:]
		default:
			x = x[1:]
		}
	}
	return append(append(merged, x...), y...)
}
