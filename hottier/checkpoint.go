package hottier

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/frazildb/frazil/internal/position"
)

// Checkpoint gives the state that the latest WriteBack stored, or nil. Follow it with Resume or Discard.
func (b *Bucket) Checkpoint() ([]byte, error) {
	if _, damaged := b.store.damaged.Load(string(b.prefix)); damaged {
		return nil, errDamaged
	}
	return b.fromPebble(spaceCheckpoint, nil)
}

// Resume takes up the checkpoint's entries. One whose row has died since, as live tells, counts as absent.
func (b *Bucket) Resume(live func(position.Ref) bool) {
	b.live = live
	b.stored.Store(true)
}

// Discard removes the checkpoint and its entries, so that their row numbers never meet new ones.
func (b *Bucket) Discard(ctx context.Context) error {
	err := b.store.clear(ctx, b.prefix)
	if err == nil {
		b.store.damaged.Delete(string(b.prefix))
	}
	return err
}

// Freeze sets the active generation aside for WriteBack. The previous WriteBack must have ended.
func (b *Bucket) Freeze() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.frozen.Store(b.active)
	b.active = newGeneration()
	b.charge(0)
	b.full.Store(false)
}

// WriteBack stores the frozen generation and the caller's state in one step, and drops the notes below a key.
func (b *Bucket) WriteBack(ctx context.Context, state, keepNotesFrom []byte) error {
	frozen := b.frozen.Load()
	err := b.store.ingest(ctx, func(w *sstable.Writer) error {
		if err := w.DeleteRange(b.pebbleKey(nil, spaceNotes, nil), b.pebbleKey(nil, spaceNotes, keepNotesFrom)); err != nil {
			return err
		}
		if err := w.Set(b.pebbleKey(nil, spaceCheckpoint, nil), state); err != nil {
			return err
		}
		if err := b.writeSorted(w, spaceNotes, frozen.notes); err != nil {
			return err
		}
		return b.writeSorted(w, spaceRows, frozen.rows)
	})
	if err != nil {
		return err
	}
	b.stored.Store(true)
	b.frozen.Store(nil)
	return nil
}

func (b *Bucket) writeSorted(w *sstable.Writer, space byte, m *memtable) error {
	// Most comparisons are settled by a key's first bytes, without a trip to the arena.
	type sorted struct {
		start uint64
		place uint32
	}
	order := make([]sorted, 0, m.count)
	for place := range m.places() {
		var start [8]byte
		copy(start[:], m.at(place).key())
		order = append(order, sorted{binary.BigEndian.Uint64(start[:]), place})
	}
	slices.SortFunc(order, func(x, y sorted) int {
		switch {
		case x.start < y.start:
			return -1
		case x.start > y.start:
			return 1
		}
		return bytes.Compare(m.at(x.place).key(), m.at(y.place).key())
	})
	var key, value []byte
	for _, s := range order {
		e := m.at(s.place)
		key = b.pebbleKey(key[:0], space, e.key())
		var err error
		if entry := e.value(); entry.Row == nil {
			err = w.Delete(key)
		} else {
			value = appendEntry(value[:0], entry)
			err = w.Set(key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
