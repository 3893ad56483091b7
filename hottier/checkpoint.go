package hottier

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/frazildb/frazil/internal/position"
)

// Checkpoint gives the state that the latest WriteBack stored, or nil. Follow it with Resume or Discard.
func (b *Bucket) Checkpoint() ([]byte, error) {
	if _, damaged := b.store.damaged.Load(string(b.prefix)); damaged {
		return nil, errDamaged
	}
	return b.fromPebble(spaceCheckpoint, nil)
}

// Resume takes up the checkpoint's entries, before any view is pinned. One whose row has died since, as live tells,
// counts as unknown.
func (b *Bucket) Resume(live func(position.Ref) bool) {
	b.live, b.view = live, newView(b, true, nil)
	b.storing.Lock()
	defer b.storing.Unlock()
	b.hand.warm = true
	b.store.checkDisk()
}

// Discard removes the checkpoint and its entries, so that their row numbers never meet new ones.
func (b *Bucket) Discard(ctx context.Context) error {
	err := b.store.clear(ctx, b.prefix)
	if err == nil {
		b.store.damaged.Delete(string(b.prefix))
	}
	return err
}

// Freeze sets the active generation aside for WriteBack, unless the previous one is still there.
func (b *Bucket) Freeze() (frozen bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.frozen.CompareAndSwap(nil, b.active) {
		return false
	}
	b.active = newGeneration()
	b.activeBytes.Store(0)
	b.charge(0)
	b.full.Store(false)
	return true
}

// A Checkpoint is what WriteBack stores beside the entries, and what it removes.
type Checkpoint struct {
	State         []byte
	KeepNotesFrom []byte
	Orders        []uint64 // the ones below NextOrder that are still needed
	NextOrder     uint64
}

// WriteBack stores the frozen generation and a checkpoint in one step. After an error it can be called again.
// The lake must hold every row of the generation, because they may be stored cold.
func (b *Bucket) WriteBack(ctx context.Context, c Checkpoint) error {
	b.storing.Lock()
	defer b.storing.Unlock()
	s, frozen := b.store, b.frozen.Load()
	warm := s.hasRoom(frozen.rows.bytes)
	err := s.ingest(ctx, func(w *ingestion) error {
		err := cmp.Or(
			w.DeleteRange(b.pebbleKey(nil, spaceNotes, nil), b.pebbleKey(nil, spaceNotes, c.KeepNotesFrom)),
			b.dropOrders(w, c.NextOrder, c.Orders),
			w.Set(b.pebbleKey(nil, spaceCheckpoint, nil), c.State),
			b.writeSorted(w, spaceNotes, frozen.notes, true))
		if err != nil {
			return err
		}
		return b.writeSorted(w, spaceRows, frozen.rows, warm)
	})
	if err != nil {
		if pebble.IsCorruptionError(err) {
			return b.readFailure(err)
		}
		s.failure.Store(&err)
		return err
	}
	s.failure.Store(nil)
	if warm && frozen.rows.count > 0 {
		b.hand.warm, b.hand.behind = true, true
	}
	s.incoming.Store(frozen.rows.bytes)
	s.checkDisk()
	b.mu.Lock()
	older := b.view
	b.view = newView(b, true, frozen)
	b.mu.Unlock()
	older.Release()
	return nil
}

func (b *Bucket) writeSorted(w *ingestion, space byte, m *memtable, warm bool) error {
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
	room := 0 // so that rows start a file of their own, and rising keys overlap nothing and need no compaction
	for _, s := range order {
		e := m.at(s.place)
		if room -= len(key) + len(value); space == spaceRows && room <= 0 {
			if err := w.next(); err != nil {
				return err
			}
			room = fileBytes
		}
		key = b.pebbleKey(key[:0], space, e.key())
		var err error
		if entry := e.value(); entry.Row == nil {
			err = w.Delete(key)
		} else {
			if !warm {
				entry = ColdEntry(entry.Ref)
			}
			value = appendEntry(value[:0], entry)
			err = w.Set(key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
