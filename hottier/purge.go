package hottier

import (
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Purge deletes the entries whose rows died between the checkpoint and a crash. They count as absent already, but the
// deletions that would have freed their disk were lost with the memory.
func (b *Bucket) Purge(ctx context.Context) (err error) {
	for at := b.pebbleKey(nil, spaceRows, nil); at != nil && err == nil; {
		at, err = b.purgeSome(ctx, at)
		err = errors.Join(err, ctx.Err())
	}
	return err
}

// purgeSome gives the key at which to go on, or nil. No write-back can come between its reading and its deleting.
func (b *Bucket) purgeSome(ctx context.Context, from []byte) (next []byte, _ error) {
	b.storing.Lock()
	defer b.storing.Unlock()
	it, err := b.store.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: endOf(b.prefix)})
	if err != nil {
		return nil, err
	}
	var dead [][]byte
	room := fileBytes
	for it.First(); it.Valid() && room > 0; it.Next() {
		if room -= len(it.Key()) + len(it.Value()); it.Error() == nil && !b.live(decodeEntry(it.Value()).Ref) {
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
