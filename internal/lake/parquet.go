package lake

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazildb/frazil/internal/warehouse"
)

// scanBytes is the most of a row group that a scan fetches ahead from S3.
const scanBytes = 32 << 20

// A projection is what to read of a Parquet file, and how.
type projection struct {
	ids        []int // of the leaf columns; nil for all
	properties pqarrow.ArrowReadProperties
	opened     *source // the file, if it is open already
}

// withParquet opens a Parquet file for the length of a call.
func (t *Table) withParquet(ctx context.Context, path string, use func(*file.Reader) error) error {
	return t.withSource(ctx, path, func(s *source) error {
		reader, err := t.readFooter(s)
		if err != nil {
			return err
		}
		return use(reader)
	})
}

func (t *Table) readFooter(s *source) (*file.Reader, error) {
	// Column chunks are streamed, so a reader holds the same however large its row groups are.
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true
	properties.BufferSize = max(16<<10, min(1<<20, t.RewriteMemory/8/int64(t.schema.FirstLeaf(len(t.schema.Fields)))))
	reader, err := file.NewParquetReader(s, file.WithReadProps(properties))
	if err != nil {
		return nil, damaged(s.path, err)
	}
	return reader, nil
}

// readParquet visits batches, each with its first position.
func (t *Table) readParquet(ctx context.Context, entry *File, p projection, visit func(uint64, arrow.RecordBatch) error) error {
	read := func(s *source) error { return t.readGroups(ctx, s, entry.Rows, p, visit) }
	if p.opened == nil {
		return t.withSource(ctx, entry.Path, read)
	}
	return p.opened.use(func() error { return read(p.opened) })
}

func (t *Table) readGroups(ctx context.Context, s *source, rows int64, p projection, visit func(uint64, arrow.RecordBatch) error) error {
	stored, err := t.readFooter(s)
	if err != nil {
		return err
	}
	if stored.NumRows() != rows {
		return damaged(s.path, fmt.Errorf("it has %d rows, and its manifest says %d", stored.NumRows(), rows))
	}
	var leaves []int // nil for all, which also serves to count the rows of a file that has none of the columns
	for c := range stored.MetaData().NumColumns() {
		if slices.Contains(p.ids, int(stored.MetaData().Schema.Column(c).SchemaNode().FieldID())) {
			leaves = append(leaves, c)
		}
	}
	var first int64
	for g := range stored.NumRowGroups() {
		group := stored.MetaData().RowGroup(g)
		if err := s.Prefetch(min(scanBytes, t.RewriteMemory/4), chunks(group, leaves)); err != nil {
			return err
		}
		// Wide rows come fewer at a time.
		rowBytes := group.TotalByteSize()/max(1, group.NumRows()) + 8*int64(group.NumColumns())
		p.properties.BatchSize = max(1, min(4096, group.NumRows(), 4*batchBytes/rowBytes))
		reader, err := pqarrow.NewFileReader(stored, p.properties, memory.DefaultAllocator)
		if err != nil {
			return damaged(s.path, err)
		}
		if err := readGroup(ctx, s, reader, leaves, g, first, visit); err != nil {
			return err
		}
		first += group.NumRows()
	}
	if first != rows {
		return damaged(s.path, fmt.Errorf("its row groups have %d rows, and its manifest says %d", first, rows))
	}
	return nil
}

// chunks yields the bytes of a row group that hold some leaf columns, or all.
func chunks(group *metadata.RowGroupMetaData, leaves []int) iter.Seq[warehouse.Range] {
	return func(yield func(warehouse.Range) bool) {
		for c := range group.NumColumns() {
			chunk, err := group.ColumnChunk(c)
			if err != nil || (leaves != nil && !slices.Contains(leaves, c)) {
				continue // the reader will meet the same error
			}
			r := warehouse.Range{Offset: chunk.DataPageOffset(), Length: chunk.TotalCompressedSize()}
			if chunk.HasDictionaryPage() {
				r.Offset = chunk.DictionaryPageOffset()
			}
			if !yield(r) {
				return
			}
		}
	}
}

func readGroup(ctx context.Context, s *source, reader *pqarrow.FileReader, leaves []int, group int, first int64, visit func(uint64, arrow.RecordBatch) error) error {
	batches, err := reader.GetRecordReader(ctx, leaves, []int{group})
	if err != nil {
		return damagedUnless(ctx, s.path, err)
	}
	defer batches.Release()
	var rows int64
	for batches.Next() && s.failed.Load() == nil { // after a failure, a batch may lack the end of some column
		if err := errors.Join(ctx.Err(), visit(uint64(first+rows), batches.RecordBatch())); err != nil {
			return err
		}
		rows += batches.RecordBatch().NumRows()
	}
	if batches.Err() != nil {
		return damagedUnless(ctx, s.path, batches.Err())
	}
	if expected := reader.ParquetReader().MetaData().RowGroup(group).NumRows(); rows != expected {
		return damagedUnless(ctx, s.path, fmt.Errorf("a row group has %d rows, and the footer says %d", rows, expected))
	}
	return nil
}
