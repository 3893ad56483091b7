package lake

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazildb/frazil/internal/row"
)

const (
	maxGroupBytes = 64 << 20
	maxGroupRows  = 400_000 // whose bloom filter takes 512 KiB
	batchBytes    = 1 << 20 // of Arrow at a time, which stays in the processor's cache
	// To read one row is to decompress one page of each column. A page's size is looked at after so many values.
	pageBytes, pageStep = 8 << 10, 256
	// A smaller file's keys are read about as quickly as its filter.
	minFilteredRows = 10_000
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
func (t *Table) WriteData(ctx context.Context, partition string, rows [][]byte) (f *File, _ error) {
	err := t.writing.Do(ctx, func() (err error) {
		f, err = t.writeData(ctx, t.schema.Type, partition, 0, func(add func([]byte) error) (err error) {
			for i := 0; i < len(rows) && err == nil; i++ {
				err = add(rows[i])
			}
			return err
		})
		return err
	})
	return f, err
}

// writeData writes the rows that fill adds, of which there must be some. Given their number, it adds bloom filters.
func (t *Table) writeData(ctx context.Context, typ *row.Type, partition string, count int64, fill func(add func([]byte) error) error) (_ *File, err error) {
	f := &File{Path: t.newPath("data", ".parquet"), Partition: partition}
	rows := &rowWriter{
		table: t, typ: typ, schema: arrow.NewSchema(typ.ArrowFields(), nil), builder: row.NewBuilder(typ), stats: newStatistics(typ),
		count: count, groupBytes: int(min(maxGroupBytes, t.RewriteMemory/4)),
	}
	f.Size, err = t.Store.Write(ctx, f.Path, func(w io.Writer) error {
		rows.file = w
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
	table      *Table
	typ        *row.Type
	schema     *arrow.Schema
	count      int64
	groupBytes int

	builder              *row.Builder
	stats                *statistics
	file                 io.Writer
	out                  *pqarrow.FileWriter // from the first batch on
	groupSize, groupRows int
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

func (w *rowWriter) writeBatch() (err error) {
	switch {
	case w.out == nil:
		w.out, err = NewParquetWriter(w.file, w.schema, w.properties()...)
	case w.groupSize >= w.groupBytes || w.groupRows+w.builder.Len() > maxGroupRows:
		w.groupSize, w.groupRows, err = 0, 0, w.out.NewBufferedRowGroupChecked()
	}
	if err != nil {
		return err
	}
	defer w.builder.Reset()
	arrays := w.builder.Arrays()
	w.stats.add(w.typ.Fields, arrays)
	w.groupSize, w.groupRows = w.groupSize+w.builder.Size(), w.groupRows+w.builder.Len()
	return w.out.WriteBuffered(array.NewRecordBatch(w.schema, arrays, int64(w.builder.Len())))
}

// properties prepares a keyed table's file for finding single rows. It goes by the size of the first batch's rows.
func (w *rowWriter) properties() []parquet.WriterProperty {
	properties := withoutStatistics(w.typ, nil)
	if !w.table.schema.Keyed() {
		return properties
	}
	rowBytes := w.builder.Size() / w.builder.Len()
	properties = append(properties, parquet.WithPageIndexEnabled(true), parquet.WithDataPageSize(pageBytes),
		parquet.WithBatchSize(int64(max(1, min(pageStep, pageBytes*len(w.typ.Fields)/rowBytes)))))
	if key := w.table.schema.Fields[w.table.schema.BucketKey]; w.count >= minFilteredRows && filtered(key) {
		distinct := min(w.count, maxGroupRows, int64((w.groupBytes+batchBytes)/rowBytes))
		properties = append(properties, parquet.WithBloomFilterEnabledFor(key.Name, true), parquet.WithBloomFilterNDVFor(key.Name, distinct))
	}
	return properties
}

// filtered reports whether a bucket key can have a bloom filter. Parquet must hash the very bytes that a row holds, and
// engines must too: DuckDB 1.5 misses every row by a binary one. Arrow's writer, which files filters under dotted paths,
// must not confuse the key with a nested field.
func filtered(key row.Field) bool {
	kinds := []row.Kind{row.Int, row.Long, row.Date, row.Timestamp, row.TimestampTz, row.String, row.UUID}
	return slices.Contains(kinds, key.Kind) && !strings.Contains(key.Name, ".")
}

// finish ends the file, and describes it in f.
func (w *rowWriter) finish(f *File) error {
	if err := w.writeBatch(); err != nil {
		return err
	}
	if err := w.out.Close(); err != nil {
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
