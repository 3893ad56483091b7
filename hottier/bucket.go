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

// An Entry is a key's row and its number. A nil Row means that the key has none.
type Entry struct {
	Ref position.Ref
	Row []byte
}

// The byte after a bucket's prefix in Pebble, in key order.
const (
	spaceCheckpoint = 'c'
	spaceNotes      = 'n'
	spaceRows       = 'r'
)

// A generation is what a bucket has written since its last checkpoint.
type generation struct {
	rows  *memtable
	notes *memtable
}

func newGeneration() *generation { return &generation{rows: newMemtable(), notes: newMemtable()} }

func (g *generation) space(space byte) *memtable {
	if space == spaceNotes {
		return g.notes
	}
	return g.rows
}

// A Bucket is one bucket's part of the hot tier: its rows, and notes, which are small values that are not rows.
//
// One goroutine, the owner, calls Get, Prefetch, Update and Freeze. Any may call the other methods.
type Bucket struct {
	store  *Store
	prefix []byte
	events Events
	live   func(position.Ref) bool

	mu      sync.RWMutex // lets others read active while the owner is not changing it
	active  *generation
	frozen  atomic.Pointer[generation] // on its way to Pebble
	stored  atomic.Bool                // whether Pebble holds anything
	full    atomic.Bool
	charged atomic.Int64 // this bucket's part of store.used
}

// Events are how a bucket asks for its owner's attention. Neither may block.
type Events struct {
	Full    func()      // it should be written back
	Damaged func(error) // it should be opened again, and will then have no usable checkpoint
}

// Bucket opens a bucket.
func (s *Store) Bucket(table uuid.UUID, layout, bucket int, events Events) *Bucket {
	b := &Bucket{store: s, prefix: bucketPrefix(table, layout, bucket), events: events, active: newGeneration()}
	b.live = func(position.Ref) bool { return true }
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buckets[b] = struct{}{}
	return b
}

// Close gives up the bucket's memory without writing it back.
func (b *Bucket) Close() {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	delete(b.store.buckets, b)
	b.charge(0)
}

func (b *Bucket) charge(bytes int64) { b.store.used.Add(bytes - b.charged.Swap(bytes)) }

// Get gives a key's entry to the owner. The row is valid until the next Update.
func (b *Bucket) Get(key []byte) (Entry, error) {
	if e, known := b.active.rows.get(key); known {
		return e, nil
	}
	return b.older(spaceRows, key)
}

// Prefetch tells the bucket of up to Ahead keys that the owner is about to get or put.
func (b *Bucket) Prefetch(keys [][]byte) { b.active.rows.prefetch(keys) }

// Lookup gives a key's row, or nil. The caller must not change it.
func (b *Bucket) Lookup(key []byte) ([]byte, error) { return b.read(spaceRows, key) }

// Note gives a note, or nil. The caller must not change it.
func (b *Bucket) Note(key []byte) ([]byte, error) { return b.read(spaceNotes, key) }

func (b *Bucket) read(space byte, key []byte) ([]byte, error) {
	b.mu.RLock()
	e, known := b.active.space(space).get(key)
	value := slices.Clone(e.Row)
	b.mu.RUnlock()
	if known {
		return value, nil
	}
	e, err := b.older(space, key)
	return e.Row, err
}

// older looks below the active generation.
func (b *Bucket) older(space byte, key []byte) (Entry, error) {
	if frozen := b.frozen.Load(); frozen != nil {
		if e, known := frozen.space(space).get(key); known {
			return e, nil
		}
	}
	if !b.stored.Load() {
		return Entry{}, nil
	}
	value, err := b.fromPebble(space, key)
	if value == nil {
		return Entry{}, err
	}
	if e := decodeEntry(value); space != spaceRows || b.live(e.Ref) {
		return e, nil
	}
	return Entry{}, nil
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

func appendEntry(dst []byte, e Entry) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(e.Ref.Partition)), e.Ref.Number), e.Row...)
}

func decodeEntry(value []byte) Entry {
	partition, n := binary.Uvarint(value)
	number, m := binary.Uvarint(value[n:])
	return Entry{Ref: position.Ref{Partition: uint32(partition), Number: number}, Row: value[n+m:]}
}

// A Change writes to a bucket during Update. Its methods copy their arguments.
type Change struct{ g *generation }

// Put sets a key's entry.
func (c Change) Put(key []byte, e Entry) { c.g.rows.put(key, e) }

// PutNote sets a note.
func (c Change) PutNote(key, value []byte) { c.g.notes.put(key, Entry{Row: value}) }

// Update lets the owner write. Readers see all of the change or none.
func (b *Bucket) Update(write func(Change)) {
	b.mu.Lock()
	write(Change{b.active})
	b.mu.Unlock()
	switch size := b.active.rows.size() + b.active.notes.size(); {
	case b.full.Load():
	case size > maxGeneration:
		b.full.Store(true)
		b.events.Full()
	default:
		b.charge(size)
		b.store.balance()
	}
}

// Full reports whether the bucket should be frozen and written back.
func (b *Bucket) Full() bool { return b.full.Load() }

// Scan visits every row. Nothing may write to the bucket meanwhile.
func (b *Bucket) Scan(visit func(ref position.Ref, row []byte)) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	var newer []*memtable
	offer := func(key []byte, e Entry) {
		hidden := slices.ContainsFunc(newer, func(m *memtable) bool { _, known := m.get(key); return known })
		if e.Row != nil && !hidden {
			visit(e.Ref, e.Row)
		}
	}
	for _, g := range []*generation{b.active, b.frozen.Load()} {
		if g != nil {
			for place := range g.rows.places() {
				offer(g.rows.at(place).key(), g.rows.at(place).value())
			}
			newer = append(newer, g.rows)
		}
	}
	start := b.pebbleKey(nil, spaceRows, nil)
	it, err := b.store.db.NewIter(&pebble.IterOptions{LowerBound: start, UpperBound: endOf(b.prefix)})
	if err != nil {
		return err
	}
	for it.First(); it.Valid(); it.Next() {
		if e := decodeEntry(it.Value()); b.live(e.Ref) {
			offer(it.Key()[len(start):], e)
		}
	}
	return b.readFailure(it.Close())
}
