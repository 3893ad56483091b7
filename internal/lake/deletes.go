package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/frazildb/frazil/internal/row"
)

// The reserved field ids of a position delete's columns, and of a row's position.
const (
	filePathID    = 2147483546
	posID         = 2147483545
	rowPositionID = 2147483645
)

// A Deletion is deleted rows of one data file.
type Deletion struct {
	Data      iceberg.DataFile
	Positions *Positions
}

// WritePositionDeletes writes format version 2's delete file for data files of one partition.
func (t *Table) WritePositionDeletes(ctx context.Context, deletions []Deletion) (iceberg.DataFile, error) {
	slices.SortFunc(deletions, func(a, b Deletion) int { return strings.Compare(a.Data.FilePath(), b.Data.FilePath()) })
	paths := array.NewStringBuilder(memory.DefaultAllocator)
	var indexes []int32
	var positions []int64
	for i, d := range deletions {
		paths.Append(d.Data.FilePath())
		for pos := range d.Positions.Positions() {
			indexes, positions = append(indexes, int32(i)), append(positions, int64(pos))
		}
	}
	path := t.newPath("data", "-deletes.parquet")
	var footer *metadata.FileMetaData
	size, err := t.store.Write(ctx, path, func(w io.Writer) (err error) {
		footer, err = writePositions(w, paths.NewArray(), indexes, positions)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("write a delete file: %w", err)
	}
	first, last, count := deletions[0].Data, deletions[len(deletions)-1].Data, int64(len(positions))
	entry, err := iceberg.NewDataFileBuilder(t.spec, iceberg.EntryContentPosDeletes, path, iceberg.ParquetFile, first.Partition(), nil, nil, count, size)
	if err != nil {
		return nil, err
	}
	if err := describeChunks(entry, footer); err != nil {
		return nil, err
	}
	long := func(n int64) []byte { return arrow.GetBytes([]int64{n}) }
	return entry.
		ValueCounts(map[int]int64{filePathID: count, posID: count}).
		NullValueCounts(map[int]int64{filePathID: 0, posID: 0}).
		LowerBoundValues(map[int][]byte{filePathID: []byte(first.FilePath()), posID: long(slices.Min(positions))}).
		UpperBoundValues(map[int][]byte{filePathID: []byte(last.FilePath()), posID: long(slices.Max(positions))}).
		Build(), nil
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

// WriteVectors writes format version 3's deletion vectors into one Puffin file, and gives an entry for each.
func (t *Table) WriteVectors(ctx context.Context, deletions []Deletion) ([]iceberg.DataFile, error) {
	path := t.newPath("data", "-deletes.puffin")
	blobs := make([]puffin.BlobMetadata, len(deletions))
	size, err := t.store.Write(ctx, path, func(w io.Writer) error {
		out, err := puffin.NewWriter(w)
		if err != nil {
			return err
		}
		for i, d := range deletions {
			if blobs[i], err = addVector(out, d); err != nil {
				return err
			}
		}
		return out.Finish()
	})
	if err != nil {
		return nil, fmt.Errorf("write deletion vectors: %w", err)
	}
	entries := make([]iceberg.DataFile, len(deletions))
	for i, d := range deletions {
		entry, err := iceberg.NewDataFileBuilder(t.spec, iceberg.EntryContentPosDeletes, path, iceberg.PuffinFile,
			d.Data.Partition(), nil, nil, d.Positions.Cardinality(), size)
		if err != nil {
			return nil, err
		}
		bounds := map[int][]byte{filePathID: []byte(d.Data.FilePath())}
		entries[i] = entry.ReferencedDataFile(d.Data.FilePath()).ContentOffset(blobs[i].Offset).ContentSizeInBytes(blobs[i].Length).
			LowerBoundValues(bounds).UpperBoundValues(bounds).Build()
	}
	return entries, nil
}

func addVector(out *puffin.Writer, d Deletion) (puffin.BlobMetadata, error) {
	vector, err := dv.SerializeDV(d.Positions)
	if err != nil {
		return puffin.BlobMetadata{}, err
	}
	return out.AddBlob(puffin.BlobMetadataInput{
		Type:           puffin.BlobTypeDeletionVector,
		SnapshotID:     -1,
		SequenceNumber: -1,
		Fields:         []int32{rowPositionID},
		Properties: map[string]string{
			"referenced-data-file": d.Data.FilePath(),
			"cardinality":          strconv.FormatInt(d.Positions.Cardinality(), 10),
		},
	}, vector)
}

// ReadDeletes gives the deleted positions that delete files of either kind hold, by data file path.
func (t *Table) ReadDeletes(ctx context.Context, files []iceberg.DataFile) (map[string]*Positions, error) {
	deleted := make(map[string]*Positions)
	for _, f := range files {
		var err error
		if data := f.ReferencedDataFile(); f.FileFormat() == iceberg.PuffinFile {
			deleted[*data], err = t.readVector(ctx, f)
		} else {
			err = t.readPositions(ctx, f, deleted)
		}
		if err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

func (t *Table) readVector(ctx context.Context, entry iceberg.DataFile) (*Positions, error) {
	f, err := t.store.Open(ctx, entry.FilePath())
	if err != nil {
		return nil, err
	}
	defer f.Close()
	blob := make([]byte, *entry.ContentSizeInBytes())
	if _, err := f.ReadAt(blob, *entry.ContentOffset()); err != nil {
		return nil, fmt.Errorf("read %s: %w", entry.FilePath(), err)
	}
	positions, err := dv.DeserializeDV(blob, entry.Count())
	if err != nil {
		return nil, damaged(entry.FilePath(), err)
	}
	return positions, nil
}

func (t *Table) readPositions(ctx context.Context, entry iceberg.DataFile, deleted map[string]*Positions) error {
	var properties pqarrow.ArrowReadProperties
	properties.SetReadDict(0, true)
	return t.readParquet(ctx, entry, properties, func(batch arrow.RecordBatch) error {
		paths, positions := batch.Column(0).(*array.Dictionary), batch.Column(1).(*array.Int64)
		var current *Positions
		for i, pos := range positions.Values() {
			if i == 0 || paths.GetValueIndex(i) != paths.GetValueIndex(i-1) {
				path := paths.Dictionary().(*array.String).Value(paths.GetValueIndex(i))
				if current = deleted[path]; current == nil {
					current = dv.NewRoaringPositionBitmap()
					deleted[strings.Clone(path)] = current
				}
			}
			current.Set(uint64(pos))
		}
		return nil
	})
}
