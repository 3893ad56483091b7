package lake

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/iceberg-go"

	"github.com/frazildb/frazil/internal/row"
)

// The reserved field ids of a position delete's columns.
const (
	filePathID = 2147483546
	posID      = 2147483545
)

// A Deletion is deleted rows of one data file.
type Deletion struct {
	Data      *File
	Positions *Positions
}

// WritePositionDeletes writes format version 2's delete file for data files of one partition.
func (t *Table) WritePositionDeletes(ctx context.Context, deletions []Deletion) (*File, error) {
	slices.SortFunc(deletions, func(a, b Deletion) int { return strings.Compare(a.Data.Path, b.Data.Path) })
	paths := array.NewStringBuilder(memory.DefaultAllocator)
	var indexes []int32
	var positions []int64
	for i, d := range deletions {
		paths.Append(d.Data.Path)
		for pos := range d.Positions.Positions() {
			indexes, positions = append(indexes, int32(i)), append(positions, int64(pos))
		}
	}
	var content bytes.Buffer
	footer, err := writePositions(&content, paths.NewArray(), indexes, positions)
	if err != nil {
		return nil, fmt.Errorf("encode a delete file: %w", err)
	}
	path, size := t.newPath("data", "-deletes.parquet"), int64(content.Len())
	first, last := deletions[0].Data, deletions[len(deletions)-1].Data
	f := &File{Kind: PositionDeletes, Path: path, Partition: first.Partition, Rows: int64(len(positions)), Size: size}
	if err := f.describeChunks(footer); err != nil {
		return nil, err
	}
	if first == last {
		f.Target = first.Path
	}
	long := func(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }
	f.Columns[0] = Column{filePathID, f.Columns[0].Size, f.Rows, 0, -1, []byte(first.Path), []byte(last.Path)}
	f.Columns[1] = Column{posID, f.Columns[1].Size, f.Rows, 0, -1, long(slices.Min(positions)), long(slices.Max(positions))}
	return f, t.store(ctx, "a delete file", path, content.Bytes())
}

func writePositions(w io.Writer, paths arrow.Array, indexes []int32, positions []int64) (*metadata.FileMetaData, error) {
	t, err := row.FromSchema(iceberg.PositionalDeleteSchema)
	if err != nil {
		return nil, err
	}
	fields := t.ArrowFields()
	fields[0].Type = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	schema := arrow.NewSchema(fields, nil)
	out, err := NewParquetWriter(w, schema,
		parquet.WithDictionaryFor(fields[0].Name, true),
		parquet.WithDictionaryCostFallbackFor(fields[0].Name, false),
		parquet.WithDictionaryPageSizeLimit(math.MaxInt32),
		parquet.WithBatchSize(64<<10))
	if err != nil {
		return nil, err
	}
	columns := []arrow.Array{
		array.NewDictionaryArray(fields[0].Type, numbers(arrow.PrimitiveTypes.Int32, indexes), paths),
		numbers(fields[1].Type, positions),
	}
	if err := errors.Join(out.Write(array.NewRecordBatch(schema, columns, int64(len(positions)))), out.Close()); err != nil {
		return nil, err
	}
	return out.FileMetadata()
}

func numbers[T int32 | int64](t arrow.DataType, values []T) arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(t, len(values), buffers, nil, 0, 0))
}
