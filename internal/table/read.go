package table

import (
	"context"
	"errors"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// A Key finds one row.
type Key struct {
	bucket int
	bytes  []byte
}

// NewKey makes the key of a row whose key columns are set.
func NewKey(schema *row.Schema, values row.Values) Key {
	return Key{bucket: schema.BucketOf(values), bytes: schema.KeyOf(nil, values)}
}

// Keys gathers keys, which share their memory.
type Keys struct {
	All  []Key
	room []byte
}

// Add adds the key of a row whose key columns are set.
func (k *Keys) Add(schema *row.Schema, values row.Values) {
	const usual = 128
	if k.All == nil {
		k.All = make([]Key, 0, usual)
	}
	if cap(k.room) < 64 {
		k.room = make([]byte, 0, 8*usual)
	}
	key := schema.KeyOf(k.room, values)
	k.All, k.room = append(k.All, Key{schema.BucketOf(values), slices.Clip(key)}), key[len(key):]
}

// KeyedSchema gives the shape of a table that has a key to look rows up by.
func (t *Table) KeyedSchema(ctx context.Context) (*row.Schema, error) {
	schema, err := t.Schema(ctx)
	if err == nil && !schema.Keyed() {
		return nil, fault.Invalid.New("%s is an append table, which has no key to look up: read it with an engine, or read its changes", t.Name())
	}
	return schema, err
}

// A Visit takes a row that is valid during the call, with its type, which changes if the table is altered meanwhile.
type Visit func(t *row.Type, found []byte) error

// Lookup visits each key's row, or nil, in order. It sees every acknowledged write.
//
// It reads many keys at a time, so that cold ones share pages and searches, and fewer if their rows are large.
func (t *Table) Lookup(ctx context.Context, keys []Key, visit Visit) error {
	room := t.registry.lookupRoom.Get().(*lookupRoom)
	defer func() {
		room.forget()
		t.registry.lookupRoom.Put(room)
	}()
	for most := 4096; len(keys) > 0; {
		some, limit := keys[:min(most, len(keys))], int64(16<<20)
		if len(some) == 1 {
			limit = math.MaxInt64
		}
		var typ *row.Type
		var rows [][]byte
		err := t.use(ctx, func(r *run) (err error) {
			typ = r.schema.Type
			rows, err = r.lookup(ctx, some, limit, room)
			return err
		})
		if errors.Is(err, fault.TooLarge) {
			most = max(1, len(some)/8)
			continue
		}
		for i := 0; err == nil && i < len(rows); i++ {
			err = visit(typ, rows[i])
		}
		if keys = keys[len(some):]; err != nil {
			return err
		}
	}
	return nil
}

// A lookupRoom is the memory of a lookup, which the next one takes over.
type lookupRoom struct {
	found        []byte // the rows that memory answers
	rows, wanted [][]byte
	places       []int
}

func newLookupRoom() any { return &lookupRoom{found: make([]byte, 0, 64<<10)} }

// forget lets go of the rows and keys, which may be large, and would else live for as long as the room is in use.
func (l *lookupRoom) forget() {
	clear(l.rows)
	clear(l.wanted)
}

// lookup reads the buckets that may have to wait for a disk at the same time.
func (r *run) lookup(ctx context.Context, keys []Key, limit int64, room *lookupRoom) ([][]byte, error) {
	room.forget()
	rows, places, wanted := append(room.rows[:0], make([][]byte, len(keys))...), room.places[:0], room.wanted[:0]
	for i, key := range keys {
		places = append(places, key.bucket<<32|i)
	}
	slices.Sort(places)
	for n, place := range places {
		places[n] = place & math.MaxUint32
		wanted = append(wanted, keys[places[n]].bytes)
	}
	*room = lookupRoom{room.found[:0], rows, wanted, places}
	var reading errgroup.Group
	for len(places) > 0 {
		bucket, n := keys[places[0]].bucket, 1
		for n < len(places) && keys[places[n]].bucket == bucket {
			n++
		}
		w, own, some := r.writers[bucket], places[:n], wanted[:n]
		if places, wanted = places[n:], wanted[n:]; w.Peek(some, &room.found, func(i int, found []byte) { rows[own[i]] = found }) {
			r.table.countPeek(rows, own)
			continue
		}
		reading.Go(func() error {
			found, err := w.Lookup(ctx, slices.Clone(some), limit/int64(len(keys))*int64(n)) // a clone, since it may keep them
			for i, place := range own {
				rows[place] = found[i]
			}
			return errRead(err)
		})
	}
	return rows, reading.Wait()
}

// errRead is the answer when rows that memory lacks could not be read.
func errRead(cause error) error {
	if cause == nil || errors.Is(cause, fault.Damaged) || errors.Is(cause, fault.Unavailable) || errors.Is(cause, fault.NoTable) || errors.Is(cause, fault.TooLarge) {
		return cause
	}
	return fault.Unavailable.New("the table's rows cannot be read: %w", cause)
}
