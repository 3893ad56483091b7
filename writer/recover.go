package writer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"slices"

	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/position"
)

// recover takes up what the hot tier has of the lake, and then replays the log above it. It gives the files to index.
func (w *Writer) recover(ctx context.Context, head lake.Manifests, deleted map[string]*lake.Positions) (queue []unindexed, err error) {
	if w.log, err = w.Log.Claim(ctx, w.Layout, w.Bucket, w.Epoch, w.Offset); err != nil {
		return nil, err
	}
	unknown, err := w.resume(ctx, w.own(head.Data()), deleted)
	if err != nil {
		return nil, err
	}
	// The large files get the low numbers, as they would have by age, so that neighbours are alike for compaction.
	slices.SortStableFunc(unknown, func(a, b *lake.File) int { return cmp.Compare(b.Rows, a.Rows) })
	queue = w.startRebuild(unknown, deleted)
	err = w.log.KeptProgress(ctx, w.sideSequence, func(sequence uint64, progress []journal.Progress) error {
		w.Hot.Update(func(hot hottier.Change) { noteProgress(hot, progress) })
		w.sideSequence = sequence
		return w.spill(ctx)
	})
	if err != nil {
		return nil, err
	}
	return queue, w.replay(ctx)
}

// own keeps the files whose rows the hot tier must know.
func (w *Writer) own(files []*lake.File) []*lake.File {
	if !w.Schema.Keyed() {
		return nil
	}
	return slices.DeleteFunc(files, func(f *lake.File) bool { return w.Lake.BucketOf(f) != w.Bucket })
}

// resume takes up the checkpoint, if there is a usable one, and returns the data files that it does not know.
func (w *Writer) resume(ctx context.Context, data []*lake.File, deleted map[string]*lake.Positions) ([]*lake.File, error) {
	w.counter = position.NewCounter(nil)
	w.maps.files, w.maps.partitions, w.maps.nextOrder = position.Files{}, make(map[string]uint32), 1
	stored, err := w.Hot.Checkpoint()
	if stored == nil && err == nil {
		return data, nil
	}
	var c checkpoint
	if err != nil || gob.NewDecoder(bytes.NewReader(stored)).Decode(&c) != nil ||
		c.Format != checkpointFormat || c.Incarnation != w.Log.Incarnation() || c.Offset > w.Offset {
		return data, w.Hot.Discard(ctx)
	}
	inHead := make(map[string]bool, len(data))
	for _, file := range data {
		inHead[file.Path] = true
	}
	alive := position.Files{}
	w.saved.paths = make(map[string]bool)
	for partition, files := range c.Files {
		for _, file := range files {
			if !inHead[file.Path] {
				continue
			}
			w.maps.add(partition, c.Counters[partition].Values, file)
			if file, err = w.without(file, deleted[file.Path]); err != nil {
				return nil, err
			}
			alive.Add(partition, file)
			w.saved.paths[file.Path] = true
		}
	}
	if w.counter, w.maps.nextOrder = position.NewCounter(c.Counters), c.NextOrder; c.SideCreated == w.log.SideCreated() {
		w.sideSequence = c.SideSequence
	}
	// Entries of rows that died after the checkpoint are still in Pebble. Numbers dealt from now on are above them all.
	counters := c.Counters
	w.unpurged.Store(c.Unpurged || c.Offset < w.Offset)
	w.Hot.Resume(func(ref position.Ref) bool {
		return int(ref.Partition) >= len(counters) || ref.Number >= counters[ref.Partition].Next || alive.Holds(ref)
	})
	return slices.DeleteFunc(data, func(f *lake.File) bool { return w.saved.paths[f.Path] }), nil
}

// without gives a file's numbers less those of its deleted rows.
func (w *Writer) without(file position.File, deleted *lake.Positions) (_ position.File, failed error) {
	if deleted == nil {
		return file, nil
	}
	var kept position.Set
	orders := w.Hot.Orders()
	kept.AddExcept(file.Rows, func(rank uint64) bool {
		var pos uint64
		if failed == nil {
			pos, failed = orders.Position(file.Order, rank)
		}
		return deleted.Contains(pos)
	})
	file.Rows = kept
	return file, failed
}

// spill keeps the notes that a recovery reads within their memory.
func (w *Writer) spill(ctx context.Context) error {
	if !w.Hot.Due() {
		return nil
	}
	c, err := w.checkpointAt(w.Offset, w.freeze())
	if err != nil {
		return err
	}
	return w.Hot.WriteBack(ctx, c)
}
