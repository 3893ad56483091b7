package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

const (
	rowGroupBytes = 64 << 20
	batchBytes    = 1 << 20 // of Arrow at a time, which stays in the processor's cache
)

// NewParquetWriter starts a Parquet file with the settings of every file in the lake.
func NewParquetWriter(w io.Writer, schema *arrow.Schema, more ...parquet.WriterProperty) (*pqarrow.FileWriter, error) {
	properties := append([]parquet.WriterProperty{
		parquet.WithDataPageVersion(parquet.DataPageV1),
		parquet.WithDictionaryDefault(false),
		parquet.WithCompression(compress.Codecs.Zstd),
		parquet.WithCompressionLevel(1),
		parquet.WithStoreDecimalAsInteger(true),
		parquet.WithMaxRowGroupLength(math.MaxInt32),
	}, more...)
	// The wrapper hides Close: the warehouse closes its own file, after syncing it.
	return pqarrow.NewFileWriter(schema, struct{ io.Writer }{w}, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps())
}

// WriteData writes rows of one partition, in order, as a durable data file.
func (t *Table) WriteData(ctx context.Context, partition string, rows [][]byte) (*File, error) {
	return t.writeData(ctx, t.schema.Type, partition, func(add func([]byte) error) (err error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			err = add(rows[i])
		}
		return err
	})
}

// writeData writes the rows that fill adds, of which there must be some.
func (t *Table) writeData(ctx context.Context, typ *row.Type, partition string, fill func(add func([]byte) error) error) (_ *File, err error) {
	f := &File{Path: t.newPath("data", ".parquet"), Partition: partition}
	rows := &rowWriter{typ: typ, schema: arrow.NewSchema(typ.ArrowFields(), nil), builder: row.NewBuilder(typ), stats: newStatistics(typ)}
	f.Size, err = t.store.Write(ctx, f.Path, func(w io.Writer) (err error) {
		if rows.out, err = NewParquetWriter(w, rows.schema, withoutStatistics(typ, nil)...); err != nil {
			return err
		}
		if err := fill(rows.add); err != nil {
			return err
		}
		return rows.finish(f)
	})
	if err != nil {
		return nil, fmt.Errorf("write a data file: %w", err)
	}
	return f, nil
}

// A rowWriter turns rows into batches, and batches into row groups.
type rowWriter struct {
	typ       *row.Type
	schema    *arrow.Schema
	builder   *row.Builder
	stats     *statistics
	out       *pqarrow.FileWriter
	groupSize int
}

func (w *rowWriter) add(image []byte) error {
	if w.builder.Size() >= batchBytes {
		if err := w.writeBatch(); err != nil {
			return err
		}
	}
	w.builder.Append(image)
	return nil
}

func (w *rowWriter) writeBatch() error {
	if w.groupSize >= rowGroupBytes {
		if err := w.out.NewBufferedRowGroupChecked(); err != nil {
			return err
		}
		w.groupSize = 0
	}
	defer w.builder.Reset()
	arrays := w.builder.Arrays()
	w.stats.add(w.typ.Fields, arrays)
	w.groupSize += w.builder.Size()
	return w.out.WriteBuffered(array.NewRecordBatch(w.schema, arrays, int64(w.builder.Len())))
}

// finish ends the file, and describes it in f.
func (w *rowWriter) finish(f *File) error {
	if err := errors.Join(w.writeBatch(), w.out.Close()); err != nil {
		return err
	}
	footer, err := w.out.FileMetadata()
	if err == nil {
		f.Rows, err = footer.NumRows, f.describeChunks(footer)
	}
	w.stats.describe(f.Columns)
	return err
}

// withoutStatistics turns off the bounds by which an engine would prune rows that match. Parquet's cannot say that a
// NaN is present, which some order last; and Java orders uuids as signed numbers, unlike Parquet and everyone else.
func withoutStatistics(t *row.Type, path parquet.ColumnPath) (properties []parquet.WriterProperty) {
	for _, f := range t.Fields {
		switch inner := path.Extend(f.Name); f.Kind {
		case row.Float, row.Double, row.UUID:
			properties = append(properties, parquet.WithStatsPath(inner, false))
		case row.Struct:
			properties = append(properties, withoutStatistics(f.Type, inner)...)
		}
	}
	return properties
}

// describeChunks gives a file its columns, with only their sizes known, and its split offsets.
func (f *File) describeChunks(footer *metadata.FileMetaData) error {
	for c := range footer.NumColumns() {
		f.Columns = append(f.Columns, Column{ID: int(footer.Schema.Column(c).SchemaNode().FieldID()), Values: -1, Nulls: -1, NaNs: -1})
	}
	for g := range footer.NumRowGroups() {
		group := footer.RowGroup(g)
		for c := range f.Columns {
			chunk, err := group.ColumnChunk(c)
			if err != nil {
				return err
			}
			f.Columns[c].Size += chunk.TotalCompressedSize()
			switch {
			case c == 0 && chunk.HasDictionaryPage():
				f.Splits = append(f.Splits, chunk.DictionaryPageOffset())
			case c == 0:
				f.Splits = append(f.Splits, chunk.DataPageOffset())
			}
		}
	}
	return nil
}

// ReadData visits the rows of a data file that are not in deleted, which may be nil. Each is valid during its call.
func (t *Table) ReadData(ctx context.Context, data *File, deleted *Positions, visit func(pos uint64, row []byte) error) error {
	return t.readRows(ctx, t.schema.Type, data, deleted, visit)
}

// readRows reads rows with or without the two columns of lineage, which only a rewritten file has, at its end.
func (t *Table) readRows(ctx context.Context, typ *row.Type, data *File, deleted *Positions, visit func(uint64, []byte) error) error {
	if deleted != nil && deleted.Cardinality() == data.Rows {
		return nil
	}
	var pos uint64
	var scratch []byte
	return t.readParquet(ctx, data, pqarrow.ArrowReadProperties{}, func(batch arrow.RecordBatch) error {
		columns := make([]arrow.Array, len(typ.Fields))
		copy(columns, batch.Columns())
		rows, err := typ.NewScanner(columns, nil)
		if err != nil {
			return damaged(data.Path, err)
		}
		for i := range int(batch.NumRows()) {
			if pos++; deleted != nil && deleted.Contains(pos-1) {
				continue
			}
			if scratch, err = rows.Append(scratch[:0], i); err != nil {
				return damaged(data.Path, err)
			}
			if err := visit(pos-1, scratch); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *Table) readParquet(ctx context.Context, entry *File, properties pqarrow.ArrowReadProperties, visit func(arrow.RecordBatch) error) (err error) {
	path := entry.Path
	defer blameFile(path, &err)
	f, err := t.store.Open(ctx, path)
	if err != nil {
		return err
	}
	defer f.Close()
	source, err := file.NewParquetReader(f)
	if err != nil {
		return damaged(path, err)
	}
	// Wide rows come fewer at a time.
	if properties.BatchSize = 4096; source.NumRowGroups() > 0 {
		first := source.MetaData().RowGroup(0)
		rowBytes := first.TotalByteSize()/max(1, first.NumRows()) + 8*int64(first.NumColumns())
		properties.BatchSize = max(1, min(4096, 4*batchBytes/rowBytes))
	}
	reader, err := pqarrow.NewFileReader(source, properties, memory.DefaultAllocator)
	if err != nil {
		return damaged(path, err)
	}
	batches, err := reader.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return damaged(path, err)
	}
	defer batches.Release()
	var rows int64
	for batches.Next() {
		rows += batches.RecordBatch().NumRows()
		if err := errors.Join(ctx.Err(), visit(batches.RecordBatch())); err != nil {
			return err
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case batches.Err() != nil:
		return damaged(path, batches.Err())
	case rows != entry.Rows:
		return damaged(path, fmt.Errorf("it has %d rows, and its manifest says %d", rows, entry.Rows))
	}
	return nil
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
