package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// A scan is what to read of a data file.
type scan struct {
	typ     *row.Type // with or without the two columns of lineage, which only a rewritten file has, at its end
	fields  []int     // in rising order, if typ is only these of the file's; none may be nested
	groups  []int     // nil for all
	deleted *Positions
}

// ReadData visits the rows of a data file that are not in deleted, which may be nil. Each is valid during its call.
func (t *Table) ReadData(ctx context.Context, data *File, deleted *Positions, visit func(pos uint64, row []byte) error) error {
	return t.readRows(ctx, data, scan{typ: t.schema.Type, deleted: deleted}, visit)
}

// ReadFields is ReadData for some columns that are not nested. The others are null.
func (t *Table) ReadFields(ctx context.Context, data *File, fields []int, deleted *Positions, visit func(pos uint64, values row.Values) error) error {
	return t.readFields(ctx, data, scan{fields: fields, deleted: deleted}, visit)
}

func (t *Table) readFields(ctx context.Context, data *File, s scan, visit func(uint64, row.Values) error) error {
	s.fields = slices.Compact(slices.Sorted(slices.Values(s.fields)))
	s.typ = &row.Type{Kind: row.Struct}
	for _, i := range s.fields {
		s.typ.Fields = append(s.typ.Fields, t.schema.Fields[i])
	}
	some, all := s.typ.NewValues(), t.schema.NewValues()
	return t.readRows(ctx, data, s, func(pos uint64, image []byte) error {
		s.typ.Split(image, some)
		for i, field := range s.fields {
			all[field] = some[i]
		}
		return visit(pos, all)
	})
}

func (t *Table) readRows(ctx context.Context, data *File, s scan, visit func(uint64, []byte) error) error {
	if s.deleted != nil && s.deleted.Cardinality() == data.Rows {
		return nil
	}
	var leaves []int
	for _, i := range s.fields {
		leaves = append(leaves, t.schema.FirstLeaf(i))
	}
	var scratch []byte
	return t.readParquet(ctx, data, pqarrow.ArrowReadProperties{}, leaves, s.groups, func(first uint64, batch arrow.RecordBatch) error {
		columns := make([]arrow.Array, len(s.typ.Fields))
		copy(columns, batch.Columns())
		rows, err := s.typ.NewScanner(columns, nil)
		if err != nil {
			return damaged(data.Path, err)
		}
		for i := range int(batch.NumRows()) {
			pos := first + uint64(i)
			if s.deleted != nil && s.deleted.Contains(pos) {
				continue
			}
			if scratch, err = rows.Append(scratch[:0], i); err != nil {
				return damaged(data.Path, err)
			}
			if err := visit(pos, scratch); err != nil {
				return err
			}
		}
		return nil
	})
}

// withParquet opens a Parquet file for the length of a call.
func (t *Table) withParquet(ctx context.Context, path string, use func(*file.Reader) error) (err error) {
	defer blameFile(path, &err)
	f, err := t.Store.Open(ctx, path)
	if err != nil {
		return err
	}
	defer f.Close()
	// Column chunks are streamed, so a reader holds the same however large its row groups are.
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true
	properties.BufferSize = max(16<<10, min(1<<20, t.RewriteMemory/8/int64(t.schema.FirstLeaf(len(t.schema.Fields)))))
	source, err := file.NewParquetReader(f, file.WithReadProps(properties))
	if err != nil {
		return damaged(path, err)
	}
	return use(source)
}

// readParquet visits batches of some leaf columns and row groups, each with its first position. nil stands for all.
func (t *Table) readParquet(ctx context.Context, entry *File, properties pqarrow.ArrowReadProperties, leaves, groups []int, visit func(uint64, arrow.RecordBatch) error) error {
	return t.withParquet(ctx, entry.Path, func(source *file.Reader) error {
		if source.NumRows() != entry.Rows {
			return damaged(entry.Path, fmt.Errorf("it has %d rows, and its manifest says %d", source.NumRows(), entry.Rows))
		}
		var first int64
		for g := range source.NumRowGroups() {
			group := source.MetaData().RowGroup(g)
			if groups == nil || slices.Contains(groups, g) {
				// Wide rows come fewer at a time.
				rowBytes := group.TotalByteSize()/max(1, group.NumRows()) + 8*int64(group.NumColumns())
				properties.BatchSize = max(1, min(4096, group.NumRows(), 4*batchBytes/rowBytes))
				reader, err := pqarrow.NewFileReader(source, properties, memory.DefaultAllocator)
				if err != nil {
					return damaged(entry.Path, err)
				}
				if err := readGroup(ctx, entry.Path, reader, leaves, g, first, visit); err != nil {
					return err
				}
			}
			first += group.NumRows()
		}
		if first != entry.Rows {
			return damaged(entry.Path, fmt.Errorf("its row groups have %d rows, and its manifest says %d", first, entry.Rows))
		}
		return nil
	})
}

func readGroup(ctx context.Context, path string, reader *pqarrow.FileReader, leaves []int, group int, first int64, visit func(uint64, arrow.RecordBatch) error) error {
	batches, err := reader.GetRecordReader(ctx, leaves, []int{group})
	if err != nil {
		return damagedUnless(ctx, path, err)
	}
	defer batches.Release()
	var rows int64
	for batches.Next() {
		if err := errors.Join(ctx.Err(), visit(uint64(first+rows), batches.RecordBatch())); err != nil {
			return err
		}
		rows += batches.RecordBatch().NumRows()
	}
	if batches.Err() != nil {
		return damagedUnless(ctx, path, batches.Err())
	}
	if expected := reader.ParquetReader().MetaData().RowGroup(group).NumRows(); rows != expected {
		return damagedUnless(ctx, path, fmt.Errorf("a row group has %d rows, and the footer says %d", rows, expected))
	}
	return nil
}

// damagedUnless blames a file for a failed read, unless the read was called off.
func damagedUnless(ctx context.Context, path string, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return damaged(path, cause)
}

func damaged(path string, cause error) error {
	return fault.Damaged.New("the file %s is damaged (%w): restore it from a backup", path, cause)
}

// blameFile, deferred, turns a panic of a library's reader into an error, so that a damaged file stops only its table.
func blameFile(path string, err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(path, fmt.Errorf("%v", cause))
	}
}
