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
	path, stats := t.newPath("data", ".parquet"), newStatistics(t.schema.Type)
	var footer *metadata.FileMetaData
	size, err := t.store.Write(ctx, path, func(w io.Writer) (err error) {
		footer, err = t.writeRows(w, rows, stats)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("write a data file: %w", err)
	}
	f := &File{Path: path, Partition: partition, Rows: int64(len(rows)), Size: size}
	if err := f.describeChunks(footer); err != nil {
		return nil, err
	}
	stats.describe(f.Columns)
	return f, nil
}

func (t *Table) writeRows(w io.Writer, rows [][]byte, stats *statistics) (*metadata.FileMetaData, error) {
	schema := arrow.NewSchema(t.schema.ArrowFields(), nil)
	out, err := NewParquetWriter(w, schema, withoutStatistics(t.schema.Type, nil)...)
	if err != nil {
		return nil, err
	}
	builder, groupSize := row.NewBuilder(t.schema.Type), 0
	for i, r := range rows {
		if builder.Append(r); builder.Size() < batchBytes && i < len(rows)-1 {
			continue
		}
		if groupSize >= rowGroupBytes {
			if err := out.NewBufferedRowGroupChecked(); err != nil {
				return nil, err
			}
			groupSize = 0
		}
		arrays := builder.Arrays()
		stats.add(t.schema.Fields, arrays)
		if err := out.WriteBuffered(array.NewRecordBatch(schema, arrays, int64(builder.Len()))); err != nil {
			return nil, err
		}
		groupSize += builder.Size()
		builder.Reset()
	}
	if err := out.Close(); err != nil {
		return nil, err
	}
	return out.FileMetadata()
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
	if deleted != nil && deleted.Cardinality() == data.Rows {
		return nil
	}
	var pos uint64
	var scratch []byte
	return t.readParquet(ctx, data, pqarrow.ArrowReadProperties{}, func(batch arrow.RecordBatch) error {
		rows, err := t.schema.NewScanner(batch.Columns(), nil)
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
	properties.BatchSize = 4096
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
