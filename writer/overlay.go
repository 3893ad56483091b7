package writer

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// An overlay finds a key's latest change in a group. Every merge asks two of them, so they share one hash of its key.
type overlay struct {
	slots []overlaySlot // open addressing, a power of two
	used  int
}

type overlaySlot struct {
	hash   uint32
	change int32 // its index plus one, or 0 in an empty slot
}

func hashOf(key []byte) uint32 { return uint32(xxh3.Hash(key)) }

// find gives the slot that holds key, or the empty one that would.
func (o *overlay) find(changes []change, key []byte, hash uint32) *overlaySlot {
	for i, mask := hash, uint32(len(o.slots)-1); ; i++ {
		if s := &o.slots[i&mask]; s.change == 0 || (s.hash == hash && bytes.Equal(changes[s.change-1].key, key)) {
			return s
		}
	}
}

// get gives a key's latest change, or nil.
func (o *overlay) get(changes []change, key []byte, hash uint32) *change {
	if o.used > 0 {
		if s := o.find(changes, key, hash); s.change > 0 {
			return &changes[s.change-1]
		}
	}
	return nil
}

// note takes in the last of some changes.
func (o *overlay) note(changes []change) {
	if 4*o.used >= len(o.slots) {
		earlier := o.slots
		o.slots = make([]overlaySlot, max(16, 4*len(earlier)))
		for _, s := range earlier {
			if s.change > 0 {
				*o.find(changes, changes[s.change-1].key, s.hash) = s
			}
		}
	}
	key := changes[len(changes)-1].key
	hash := hashOf(key)
	s := o.find(changes, key, hash)
	if s.change == 0 {
		o.used++
	}
	*s = overlaySlot{hash, int32(len(changes))}
}

func (o *overlay) reset() {
	if len(o.slots) > 256*(o.used+1) { // or small groups would pay for an earlier large one
		o.slots = nil
	}
	clear(o.slots)
	o.used = 0
}
