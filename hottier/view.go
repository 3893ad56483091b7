package hottier

import (
	"bytes"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A View lets any goroutine read a bucket. While it is pinned, no entry leaves memory that was there or came since. So
// what a View read from Pebble is a key's latest entry unless the owner's Get knows another.
type View struct {
	b      *Bucket
	stored bool        // whether Pebble holds anything
	saved  *generation // that Pebble has, and that memory keeps only for older views
	pins   atomic.Int64
}

// newView makes a view with the pin that the bucket holds while it is the latest.
func newView(b *Bucket, stored bool, saved *generation) *View {
	v := &View{b: b, stored: stored, saved: saved}
	v.pins.Store(1)
	return v
}

// Pin gives a view, which must be released.
func (b *Bucket) Pin() *View {
	b.touch()
	b.mu.RLock()
	defer b.mu.RUnlock()
	b.view.pins.Add(1)
	return b.view
}

// Release ends a Pin. The last one of a view that a write-back has replaced frees the frozen generation.
func (v *View) Release() {
	if b := v.b; v.pins.Add(-1) == 0 {
		b.mu.Lock()
		b.view.saved = nil
		b.store.held.Add(-b.frozen.Swap(nil).size())
		b.mu.Unlock()
		if b.Due() {
			b.owner.Load().Due()
		}
	}
}

// Unpin forgets the views of an owner that has stopped, and reports whether no write-back is outstanding.
func (b *Bucket) Unpin() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if frozen := b.frozen.Load(); frozen != nil && frozen != b.view.saved {
		return false
	}
	b.store.held.Add(-b.frozen.Swap(nil).size())
	b.view = newView(b, b.view.stored, nil)
	return true
}

// Whole reports whether memory has every entry, each with its row.
func (v *View) Whole() bool {
	v.b.mu.RLock()
	defer v.b.mu.RUnlock()
	return !v.stored && !v.b.cold
}

// Read visits the entries of keys of a space by their index, in no order, and returns the indexes of those that it does not know.
// A row is valid during its call. visit must be quick, and may end the read by returning false.
func (v *View) Read(space Space, keys [][]byte, visit func(i int, e Entry, inMemory bool) bool) (unknown []int, _ error) {
	for start := 0; start < len(keys); start += Ahead {
		more := v.fromMemory(space, keys[start:min(start+Ahead, len(keys))], func(i int, e Entry, known bool) bool {
			if !known {
				unknown = append(unknown, start+i)
			}
			return !known || visit(start+i, e, true)
		})
		if !more {
			return nil, nil
		}
	}
	if !v.stored || len(unknown) == 0 {
		return unknown, nil
	}
	return v.b.fromDisk(space, keys, unknown, visit)
}

// tables gives the memtables of a space that the view must read, the newer first. The caller holds the bucket's mu.
func (v *View) tables(space Space) []*memtable {
	if frozen := v.b.frozen.Load(); frozen != nil && frozen != v.saved {
		return []*memtable{v.b.active[space], frozen[space]}
	}
	return v.b.active[space : space+1]
}

func (v *View) fromMemory(space Space, keys [][]byte, visit func(i int, e Entry, known bool) bool) bool {
	v.b.mu.RLock()
	defer v.b.mu.RUnlock()
	tables := v.tables(space)
	tables[0].prefetch(keys)
	for i, key := range keys {
		e, known := lookUp(tables, key)
		if space == Rows {
			e = v.b.upgraded(e)
		}
		if !visit(i, e, known) {
			return false
		}
	}
	return true
}

// fromDisk reads in key order, so that neighbours share Pebble's blocks.
func (b *Bucket) fromDisk(space Space, keys [][]byte, wanted []int, visit func(int, Entry, bool) bool) (unknown []int, _ error) {
	it, err := b.store.db.NewIter(b.bounds(space))
	if err != nil {
		return nil, err
	}
	if space != Rows && !it.First() { // most tables have no tombstones
		return wanted, b.readFailure(it.Close())
	}
	slices.SortFunc(wanted, func(x, y int) int { return bytes.Compare(keys[x], keys[y]) })
	var key []byte
	for _, i := range wanted {
		var e Entry
		if key = b.pebbleKey(key[:0], letters[space], keys[i]); it.SeekPrefixGE(key) {
			e = decodeEntry(it.Value())
		}
		if it.Error() != nil {
			break
		}
		if e.Row == nil || (space == Rows && !b.live(e.Ref)) {
			unknown = append(unknown, i)
			continue
		}
		if space == Rows {
			e = b.upgraded(e)
		}
		if !visit(i, e, false) {
			break
		}
	}
	return unknown, b.readFailure(it.Close())
}

func (b *Bucket) bounds(space Space) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: b.pebbleKey(nil, letters[space], nil), UpperBound: b.pebbleKey(nil, letters[space]+1, nil)}
}

// Scan visits every entry of Rows, which is valid during its call.
func (b *Bucket) Scan(visit func(key []byte, e Entry) error) (err error) {
	var newer []*memtable
	offer := func(key []byte, e Entry) {
		if _, hidden := lookUp(newer, key); e.Row != nil && !hidden && err == nil {
			err = visit(key, b.upgraded(e))
		}
	}
	for _, g := range []*generation{b.active, b.frozen.Load()} {
		if g != nil {
			for place := range g[Rows].places() {
				offer(g[Rows].at(place).key(), g[Rows].at(place).value())
			}
			newer = append(newer, g[Rows])
		}
	}
	it, failed := b.store.db.NewIter(b.bounds(Rows))
	if failed != nil {
		return failed
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		if e := decodeEntry(it.Value()); b.live(e.Ref) {
			offer(it.Key()[len(b.prefix)+1:], e)
		}
	}
	return errors.Join(err, b.readFailure(it.Close()))
}
