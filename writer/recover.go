package writer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"slices"

	"github.com/frazildb/frazil/changelog"
	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/position"
	"github.com/frazildb/frazil/internal/row"
)

// checkpointFormat versions a checkpoint and the entries stored with it. Any other is rebuilt from the lake.
const checkpointFormat = 1

// A checkpoint says what the entries in Pebble are: the rows of Files that were live at Offset.
type checkpoint struct {
	Format       int
	Incarnation  string
	Offset       uint64
	SideCreated  int64
	SideSequence uint64 // the notes hold the side stream up to here
	Counters     []position.Partition
	Files        position.Files
}

func (w *Writer) checkpointAt(offset uint64, counters []position.Partition) checkpoint {
	return checkpoint{checkpointFormat, w.Log.Incarnation(), offset, w.log.SideCreated(), w.sideSequence, counters, w.files}
}

func (c checkpoint) encode() ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(c)
	return encoded.Bytes(), err
}

// recover brings the hot tier up to the lake, and then replays the log above it.
func (w *Writer) recover(ctx context.Context, head lake.Manifests) (err error) {
	if w.log, err = w.Log.Claim(ctx, w.Layout, w.Bucket, w.Epoch, w.Offset); err != nil {
		return err
	}
	data := w.own(head.Data())
	deleted, err := w.Lake.ReadDeletes(ctx, w.own(head.Deletes()))
	if err != nil {
		return err
	}
	unindexed, err := w.resume(ctx, data, deleted)
	if err != nil {
		return err
	}
	// The large files get the low numbers, as they would have by age, so that neighbours are alike for compaction.
	slices.SortStableFunc(unindexed, func(a, b *lake.File) int { return cmp.Compare(b.Rows, a.Rows) })
	for _, file := range unindexed {
		if err := w.index(ctx, file, deleted[file.Path]); err != nil {
			return err
		}
	}
	err = w.log.KeptProgress(ctx, w.sideSequence, func(sequence uint64, progress []journal.Progress) error {
		w.Hot.Update(func(hot hottier.Change) { noteProgress(hot, progress) })
		w.sideSequence = sequence
		return w.spill(ctx)
	})
	if err != nil {
		return err
	}
	return w.log.Replay(ctx, w.Offset, w.replay)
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
	w.counter, w.files = position.NewCounter(nil), position.Files{}
	stored, err := w.Hot.Checkpoint()
	if stored == nil && err == nil {
		return data, nil
	}
	var c checkpoint
	if err != nil || gob.NewDecoder(bytes.NewReader(stored)).Decode(&c) != nil ||
		c.Format != checkpointFormat || c.Incarnation != w.Log.Incarnation() || c.Offset > w.Offset {
		return data, w.Hot.Discard(ctx)
	}
	unindexed := make(map[string]bool, len(data))
	for _, file := range data {
		unindexed[file.Path] = true
	}
	alive := position.Files{}
	for partition, files := range c.Files {
		for _, file := range files {
			if unindexed[file.Path] {
				delete(unindexed, file.Path)
				w.files.Add(partition, file)
				alive.Add(partition, without(file, deleted[file.Path]))
			}
		}
	}
	if w.counter = position.NewCounter(c.Counters); c.SideCreated == w.log.SideCreated() {
		w.sideSequence = c.SideSequence
	}
	// Entries of rows that died after the checkpoint are still in Pebble. Numbers dealt from now on are above them all.
	w.Hot.Resume(func(ref position.Ref) bool {
		return int(ref.Partition) >= len(c.Counters) || ref.Number >= c.Counters[ref.Partition].Next || alive.Holds(ref)
	})
	return slices.DeleteFunc(data, func(f *lake.File) bool { return !unindexed[f.Path] }), nil
}

// without gives a file's map less its deleted rows.
func without(file position.File, deleted *lake.Positions) position.File {
	if deleted == nil {
		return file
	}
	var kept position.Set
	kept.AddExcept(file.Rows, deleted.Contains)
	file.Rows = kept
	return file
}

// index gives a data file fresh row numbers, and puts its live rows in the hot tier.
func (w *Writer) index(ctx context.Context, data *lake.File, deleted *lake.Positions) error {
	first, values := w.counter.Take([]byte(data.Partition), uint64(data.Rows)), w.Schema.NewValues()
	var key []byte
	err := w.Lake.ReadData(ctx, data, deleted, func(pos uint64, r []byte) error {
		w.Schema.Split(r, values)
		key = w.Schema.KeyOf(key[:0], values)
		entry := hottier.Entry{Ref: position.Ref{Partition: first.Partition, Number: first.Number + pos}, Row: r}
		w.Hot.Update(func(hot hottier.Change) { hot.Put(key, entry) })
		return w.spill(ctx)
	})
	if err != nil {
		return err
	}
	// Only now may a checkpoint list the file. In one that does not, its entries count as dead.
	var numbers position.Set
	for pos := range uint64(data.Rows) {
		numbers.Add(first.Number + pos)
	}
	w.files.Add(first.Partition, position.NewFile(data.Path, numbers))
	return nil
}

// spill keeps a rebuild within its memory. A checkpoint of only some of the lake's files is a valid one.
func (w *Writer) spill(ctx context.Context) error {
	if !w.Hot.Full() {
		return nil
	}
	state, err := w.checkpointAt(w.Offset, w.counter.Partitions()).encode()
	if err != nil {
		return err
	}
	w.Hot.Freeze()
	return w.Hot.WriteBack(ctx, state, oldestNote())
}

// replay applies a message's after-images. It never merges again.
func (w *Writer) replay(m *changelog.Message, progress []journal.Progress) error {
	w.next = w.groups.Get().(*group)
	g, values := w.next, w.Schema.NewValues()
	err := w.Schema.ReadChanges(m.Body, func(op row.Op, image []byte) error {
		if op == row.UpdateBefore {
			return nil
		}
		w.Schema.Split(image, values)
		key := w.Schema.KeyOf(nil, values)
		before, err := w.latest(key)
		if err != nil {
			return err
		}
		if (before.Row == nil) != (op == row.Insert) {
			return errDisagree(m.Sequence, op)
		}
		if op == row.Delete {
			image = nil
		}
		w.record(g, key, before, slices.Clone(image))
		return nil
	})
	if err != nil {
		return err
	}
	g.sequence, g.progress, w.next = m.Sequence, progress, nil
	w.apply(g)
	w.groups.Put(g.reset())
	return nil
}

func errDisagree(sequence uint64, op row.Op) error {
	return fault.Damaged.New("message %d of the log has a %s that the lake and hot tier contradict: stop the server and delete the hot tier", sequence, op)
}
