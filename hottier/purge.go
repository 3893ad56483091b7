package hottier

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Purge deletes the entries whose rows died between the checkpoint and a crash. They count as absent already, but the
// deletions that would have freed their disk were lost with the memory.
func (b *Bucket) Purge(ctx context.Context) error {
	return b.purge(ctx, Rows, func(e Entry) bool { return !b.live(e.Ref) })
}

// PurgeTombstones deletes those that Pebble has from before a time.
func (b *Bucket) PurgeTombstones(ctx context.Context, before time.Time) error {
	return b.purge(ctx, Tombstones, func(e Entry) bool { return int64(binary.BigEndian.Uint64(e.Row)) < before.Unix() })
}

func (b *Bucket) purge(ctx context.Context, space Space, isDead func(Entry) bool) (err error) {
	for bounds := b.bounds(space); bounds.LowerBound != nil && err == nil; {
		bounds.LowerBound, err = b.purgeSome(ctx, *bounds, isDead)
		err = errors.Join(err, ctx.Err())
	}
	return err
}

// purgeSome gives the key at which to go on, or nil. No write-back can come between its reading and its deleting.
func (b *Bucket) purgeSome(ctx context.Context, bounds pebble.IterOptions, isDead func(Entry) bool) (next []byte, _ error) {
	b.storing.Lock()
	defer b.storing.Unlock()
	it, err := b.store.db.NewIter(&bounds)
	if err != nil {
		return nil, err
	}
	var dead [][]byte
	room := fileBytes
	for it.First(); it.Valid() && room > 0; it.Next() {
		if room -= len(it.Key()) + len(it.Value()); it.Error() == nil && isDead(decodeEntry(it.Value())) {
			dead = append(dead, slices.Clone(it.Key()))
		}
	}
	if it.Valid() {
		next = slices.Clone(it.Key())
	}
	if err := b.readFailure(it.Close()); err != nil || len(dead) == 0 {
		return next, err
	}
	return next, b.store.ingest(ctx, func(w *ingestion) (err error) {
		for i := 0; i < len(dead) && err == nil; i++ {
			err = w.Delete(dead[i])
		}
		return err
	})
}
