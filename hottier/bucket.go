package hottier

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/uuid"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/position"
)

// An Entry is a key's row and its number. A nil Row means that the key has none, and an empty one that it is cold.
type Entry struct {
	Ref position.Ref
	Row []byte
}

// ColdEntry is the entry of a row that must be read from the lake.
func ColdEntry(ref position.Ref) Entry { return Entry{Ref: ref, Row: []byte{}} }

// Cold reports whether only the lake has the row.
func (e Entry) Cold() bool { return e.Row != nil && len(e.Row) == 0 }

func appendEntry(dst []byte, e Entry) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(e.Ref.Partition)), e.Ref.Number), e.Row...)
}

func decodeEntry(value []byte) Entry {
	partition, n := binary.Uvarint(value)
	number, m := binary.Uvarint(value[n:])
	return Entry{Ref: position.Ref{Partition: uint32(partition), Number: number}, Row: value[n+m:]}
}

// The byte after a bucket's prefix in Pebble, in key order.
const (
	spaceCheckpoint = 'c'
	spaceNotes      = 'n'
	spaceOrders     = 'o'
	spaceRows       = 'r'
)

// A generation is what a bucket has written since its last checkpoint.
type generation struct {
	rows  *memtable
	notes *memtable
}

func newGeneration() *generation { return &generation{rows: newMemtable(), notes: newMemtable()} }

func (g *generation) size() int64 {
	if g == nil || g.rows.count+g.notes.count == 0 {
		return 0
	}
	return g.rows.size() + g.notes.size()
}

// A Bucket is one bucket's part of the hot tier: its rows, notes, which are small values that are not rows, and the
// orders of its sorted files.
//
// One goroutine, the owner, calls Get, Prefetch, Update, Freeze and Scan. Any may call the other methods.
type Bucket struct {
	store  *Store
	prefix []byte
	events Events
	live   func(position.Ref) bool

	mu     sync.RWMutex // lets others read active while the owner is not changing it
	active *generation
	frozen atomic.Pointer[generation] // on its way to Pebble
	view   *View                      // that Pin gives
	cold   bool                       // memory has been given a cold entry

	full        atomic.Bool
	activeBytes atomic.Int64
	charged     atomic.Int64 // this bucket's part of store.used
	lastUse     atomic.Int64

	storing sync.Mutex // held to change the bucket's rows in Pebble
	hand    hand
}

// Events are how a bucket asks for its owner's attention. Neither may block.
type Events struct {
	Due     func()      // it may have become due for a write-back
	Damaged func(error) // it should be opened again, and will then have no usable checkpoint
}

// Bucket opens a bucket.
func (s *Store) Bucket(table uuid.UUID, layout, bucket int, events Events) *Bucket {
	b := &Bucket{store: s, prefix: bucketPrefix(table, layout, bucket), events: events, active: newGeneration()}
	b.live, b.view = func(position.Ref) bool { return true }, newView(b, false, nil)
	b.touch()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buckets[b] = struct{}{}
	return b
}

// Store is the hot tier that the bucket is part of.
func (b *Bucket) Store() *Store { return b.store }

// Close gives up the bucket's memory without writing it back.
func (b *Bucket) Close() {
	b.storing.Lock()
	b.hand = hand{}
	b.storing.Unlock()
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	delete(b.store.buckets, b)
	b.charge(0)
	b.store.held.Add(-b.activeBytes.Swap(0) - b.frozen.Swap(nil).size())
}

// Get gives the owner a key's entry, if memory has one. The row is valid until the next Update.
func (b *Bucket) Get(key []byte) (e Entry, known bool) {
	if e, known = b.active.rows.get(key); !known {
		if frozen := b.frozen.Load(); frozen != nil {
			return frozen.rows.get(key)
		}
	}
	return e, known
}

// Prefetch tells the bucket of up to Ahead keys that the owner is about to get or put.
func (b *Bucket) Prefetch(keys [][]byte) { b.active.rows.prefetch(keys) }

// Note gives a note, or nil.
func (b *Bucket) Note(key []byte) ([]byte, error) {
	b.mu.RLock()
	e, known := b.active.notes.get(key)
	if frozen := b.frozen.Load(); !known && frozen != nil {
		e, known = frozen.notes.get(key)
	}
	note, stored := slices.Clone(e.Row), b.view.stored
	b.mu.RUnlock()
	if known || !stored {
		return note, nil
	}
	value, err := b.fromPebble(spaceNotes, key)
	if value == nil {
		return nil, err
	}
	return decodeEntry(value).Row, nil
}

func (b *Bucket) pebbleKey(dst []byte, space byte, key []byte) []byte {
	return append(append(append(dst, b.prefix...), space), key...)
}

func (b *Bucket) fromPebble(space byte, key []byte) ([]byte, error) {
	value, closer, err := b.store.db.Get(b.pebbleKey(make([]byte, 0, 64), space, key))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, b.readFailure(err)
	}
	defer closer.Close()
	return slices.Clone(value), nil
}

func (b *Bucket) readFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case !pebble.IsCorruptionError(err):
		return fmt.Errorf("read the hot tier: %w", err)
	}
	b.store.damaged.Store(string(b.prefix), true)
	b.events.Damaged(errDamaged)
	return errDamaged
}

var errDamaged = fault.Unavailable.New("the hot tier was damaged, and is being rebuilt from the lake")

// A Change writes to a bucket during Update. Its methods copy their arguments.
type Change struct{ b *Bucket }

// Put sets a key's entry.
func (c Change) Put(key []byte, e Entry) {
	c.b.active.rows.put(key, e)
	c.b.cold = c.b.cold || e.Cold()
}

// PutNote sets a note.
func (c Change) PutNote(key, value []byte) { c.b.active.notes.put(key, Entry{Row: value}) }

// Update lets the owner write. Readers see all of the change or none.
func (b *Bucket) Update(write func(Change)) {
	b.mu.Lock()
	write(Change{b})
	b.mu.Unlock()
	b.touch()
	b.account(b.active.size())
}
