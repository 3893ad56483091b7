package hottier

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"runtime"
)

// A memtable is a hash table over an arena. It holds a pointer for each megabyte, so the collector has next to nothing
// to scan. An entry is never removed: a deleted key keeps one, to hide what Pebble has.
type memtable struct {
	seed  maphash.Seed
	slots []slot // open addressing, a power of two
	count int
	gone  int // of hints: see Change.Hint
	arena
	bytes int64  // of the arena
	slab  []byte // for its next chunks
	order ordering
}

type slot struct {
	hash  uint32 // never 0 in a used slot
	place uint32
}

// maxGeneration is when a generation is written back whatever the budget, well before places run out at 32 GiB.
const maxGeneration = 8 << 30

func newMemtable() *memtable { return &memtable{seed: maphash.MakeSeed(), slots: make([]slot, 16)} }

func (m *memtable) size() int64 { return m.bytes + int64(len(m.slots))*8 }

func (m *memtable) hash(key []byte) uint32 { return uint32(maphash.Bytes(m.seed, key)) | 1<<31 }

// find gives the slot that holds key, or the empty one that would.
func (m *memtable) find(key []byte, hash uint32) *slot {
	mask := uint32(len(m.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		if s := &m.slots[i]; s.hash == 0 || (s.hash == hash && bytes.Equal(m.at(s.place).key(), key)) {
			return s
		}
	}
}

// Ahead is how many keys Prefetch takes.
const Ahead = 32

// prefetch brings the entries of keys into the processor's cache. Its loads do not depend on each other, so their
// misses overlap, where a get would wait for each in turn.
func (m *memtable) prefetch(keys [][]byte) {
	var hashes [Ahead]uint32
	var slots [Ahead]slot
	mask := uint32(len(m.slots) - 1)
	for i, key := range keys {
		hashes[i] = m.hash(key)
	}
	for i := range keys {
		slots[i] = m.slots[hashes[i]&mask]
	}
	for i := range keys {
		for at := hashes[i] + 1; slots[i].hash != hashes[i] && slots[i].hash != 0; at++ {
			slots[i] = m.slots[at&mask]
		}
	}
	var sum byte
	for _, s := range slots[:len(keys)] {
		if s.hash != 0 {
			e := m.at(s.place)
			sum += e[0] + e[min(64, len(e)-1)] + e[min(128, len(e)-1)]
		}
	}
	runtime.KeepAlive(sum) // or the compiler would drop the loads
}

// get gives a key's entry, which is valid until the next put.
func (m *memtable) get(key []byte) (_ Entry, known bool) {
	s := m.find(key, m.hash(key))
	if s.hash == 0 {
		return Entry{}, false
	}
	return m.at(s.place).value(), true
}

// entryOf finds or makes a key's entry, with room for a row of so many bytes.
func (m *memtable) entryOf(key []byte, room int) entry {
	if m.count*4 >= len(m.slots)*3 {
		m.grow()
	}
	hash := m.hash(key)
	s := m.find(key, hash)
	if s.hash == 0 {
		s.hash, s.place = hash, m.allocate(key, room)
		m.count++
	} else if int(m.at(s.place).field(atRoom)) < room {
		s.place = m.allocate(key, room+room/8) // a row that grew once will again
	}
	return m.at(s.place)
}

func (m *memtable) put(key []byte, value Entry) {
	e, length := m.entryOf(key, len(value.Row)), uint32(len(value.Row))
	if value.Row == nil {
		length = deleted
	}
	binary.LittleEndian.PutUint64(e[atNumber:], value.Ref.Number)
	binary.LittleEndian.PutUint32(e[atPartition:], value.Ref.Partition)
	binary.LittleEndian.PutUint32(e[atRowLength:], length)
	binary.LittleEndian.PutUint32(e[atSchema:], value.schema)
	copy(e[headerBytes+len(key):], value.Row)
}

func (m *memtable) allocate(key []byte, room int) (place uint32) {
	size := (headerBytes + len(key) + room + word - 1) &^ (word - 1)
	last := len(m.arena) - 1
	if last < 0 || len(m.arena[last])+size > cap(m.arena[last]) {
		// Chunks start small, for the sake of small tables. A row above the usual size gets its own.
		m.arena, last = append(m.arena, m.newChunk(max(size, int(min(m.bytes+1024, chunkBytes))))), last+1
	}
	start := len(m.arena[last])
	m.arena[last] = m.arena[last][:start+size]
	e := m.arena[last][start:]
	binary.LittleEndian.PutUint32(e[atKeyLength:], uint32(len(key)))
	binary.LittleEndian.PutUint32(e[atRoom:], uint32(size-headerBytes-len(key)))
	copy(e[headerBytes:], key)
	return placeOf(last, start)
}

// newChunk takes a large table's chunks from slabs, which are large enough for huge pages.
func (m *memtable) newChunk(capacity int) (chunk []byte) {
	const slabBytes = 16 << 20
	if capacity != chunkBytes || m.bytes < 4*slabBytes {
		m.bytes += int64(capacity)
		return make([]byte, 0, capacity)
	}
	if len(m.slab) == 0 {
		m.slab, m.bytes = make([]byte, slabBytes), m.bytes+slabBytes
		preferHugePages(m.slab)
	}
	chunk, m.slab = m.slab[:0:chunkBytes], m.slab[chunkBytes:]
	return chunk
}

func (m *memtable) grow() {
	old := m.slots
	m.slots = make([]slot, 2*len(old))
	preferHugePages(m.slots)
	mask := uint32(len(m.slots) - 1)
	for _, s := range old {
		if s.hash != 0 {
			i := s.hash & mask
			for m.slots[i].hash != 0 {
				i = (i + 1) & mask
			}
			m.slots[i] = s
		}
	}
}

// places yields the place of every entry, in no order.
func (m *memtable) places() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for _, s := range m.slots {
			if s.hash != 0 && !yield(s.place) {
				return
			}
		}
	}
}

// lookUp gives a key's entry in the first memtable that has one.
func lookUp(tables []*memtable, key []byte) (e Entry, known bool) {
	for i := 0; i < len(tables) && !known; i++ {
		e, known = tables[i].get(key)
	}
	return e, known
}
