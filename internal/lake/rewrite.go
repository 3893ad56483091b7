package lake

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/frazildb/frazil/internal/row"
)

// An Input is a data file to be rewritten, and the rows of it that were deleted when that began.
type Input struct {
	Entry
	Dropped *Positions
}

// A Rewrite replaces neighbouring data files of one partition with one, which holds their other rows in order.
type Rewrite struct {
	Inputs []Input
	Output *File // nil if no row is left
}

// Rewrite writes a rewrite's output. In format version 3 each row keeps its id and the sequence number of its last update.
func (t *Table) Rewrite(ctx context.Context, r *Rewrite) (err error) {
	if !slices.ContainsFunc(r.Inputs, func(in Input) bool { return in.Dropped.Cardinality() < in.Rows }) {
		return nil
	}
	typ := t.schema.Type
	if t.version >= 3 {
		fields := append(slices.Clone(typ.Iceberg.(*iceberg.StructType).FieldList), iceberg.RowID(), iceberg.LastUpdatedSequenceNumber())
		if typ, err = row.NewType(&iceberg.StructType{FieldList: fields}); err != nil {
			return err
		}
	}
	r.Output, err = t.writeData(ctx, typ, r.Inputs[0].Partition, func(add func([]byte) error) error {
		for _, in := range r.Inputs {
			visit := func(_ uint64, image []byte) error { return add(image) }
			if t.version >= 3 {
				visit = withLineage(typ, in.Entry, add)
			}
			if err := t.readRows(ctx, typ, in.File, in.Dropped, visit); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// withLineage fills in a row's last two columns where its file leaves them to be inherited.
func withLineage(t *row.Type, source Entry, add func([]byte) error) func(uint64, []byte) error {
	values, n := t.NewValues(), len(t.Fields)
	long := t.Fields[n-1].Type
	sequence := long.AppendInteger(nil, source.Sequence)
	var id, joined []byte
	return func(pos uint64, image []byte) error {
		if t.Split(image, values); values[n-2] != nil {
			return add(image)
		}
		id = long.AppendInteger(id[:0], *source.FirstRowID+int64(pos))
		values[n-2], values[n-1] = id, sequence
		joined = t.Join(joined[:0], values)
		return add(joined)
	}
}

// Carry gives the places in the output of the rows that have been deleted since the rewrite began.
// deleted gives all that is now deleted from an input.
func (r *Rewrite) Carry(deleted func(Input) *Positions) *Positions {
	carried := dv.NewRoaringPositionBitmap()
	var start uint64 // of the input's rows in the output
	for _, in := range r.Inputs {
		// What was dropped is a subset of what is deleted now, so one pass over the latter counts both.
		var droppedBefore uint64
		for pos := range positionsOf(deleted(in), in.Dropped) {
			if in.Dropped.Contains(pos) {
				droppedBefore++
			} else {
				carried.Set(start + pos - droppedBefore)
			}
		}
		start += uint64(in.Rows - in.Dropped.Cardinality())
	}
	return carried
}

// positionsOf yields a set's positions, or none if it is no larger than its subset.
func positionsOf(set, subset *Positions) iter.Seq[uint64] {
	if set.Cardinality() == subset.Cardinality() {
		return func(func(uint64) bool) {}
	}
	return set.Positions()
}
