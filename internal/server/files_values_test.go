package server_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"
)

// A page is what a data page, or a whole chunk, really holds.
type page struct {
	values      [][]byte // spelt as in statistics, without the nulls
	rows, nulls int64
}

func readPages(t *testing.T, group *file.RowGroupReader, column int) []page {
	chunk, err := group.Column(column)
	require.NoError(t, err)
	lengths := pageLengths(t, group, column)
	switch chunk := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		return decodePages(t, chunk, lengths, chunk.ReadBatch)
	case *file.Int32ColumnChunkReader:
		return decodePages(t, chunk, lengths, chunk.ReadBatch)
	case *file.Int64ColumnChunkReader:
		return decodePages(t, chunk, lengths, chunk.ReadBatch)
	case *file.Float64ColumnChunkReader:
		return decodePages(t, chunk, lengths, chunk.ReadBatch)
	case *file.ByteArrayColumnChunkReader:
		return decodePages(t, chunk, lengths, chunk.ReadBatch)
	}
	return decodePages(t, chunk, lengths, chunk.(*file.FixedLenByteArrayColumnChunkReader).ReadBatch)
}

func decodePages[T any](t *testing.T, chunk file.ColumnChunkReader, lengths []int, read func(int64, []T, []int16, []int16) (int64, int, error)) (pages []page) {
	for _, length := range lengths {
		values, repetitions := make([]T, length), make([]int16, length)
		_, present, err := read(int64(length), values, make([]int16, length), repetitions)
		require.NoError(t, err)
		require.Zero(t, repetitions[0], "a page of %s starts within a row", chunk.Descriptor().Path())
		starts := slices.DeleteFunc(repetitions, func(level int16) bool { return level > 0 })
		p := page{rows: int64(len(starts)), nulls: int64(length - present)}
		for _, value := range values[:present] {
			spelt, err := binary.Append(nil, binary.LittleEndian, value)
			require.NoError(t, err)
			p.values = append(p.values, spelt)
		}
		pages = append(pages, p)
	}
	return pages
}

// compareValues orders two values as Parquet's specification does.
func compareValues(column *schema.Column, a, b []byte) int {
	_, isDecimal := column.LogicalType().(schema.DecimalLogicalType)
	switch order := binary.LittleEndian; {
	case column.PhysicalType() == parquet.Types.Int32:
		return cmp.Compare(int32(order.Uint32(a)), int32(order.Uint32(b)))
	case column.PhysicalType() == parquet.Types.Int64:
		return cmp.Compare(int64(order.Uint64(a)), int64(order.Uint64(b)))
	case isDecimal:
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
	}
	return bytes.Compare(a, b)
}

// checkBounds asserts that bounds hold a page's values. Doris reads those of a fixed width without a look at their length.
func (p page) checkBounds(t *testing.T, column *schema.Column, lower, upper []byte) {
	if column.PhysicalType() != parquet.Types.ByteArray {
		require.Len(t, lower, len(p.values[0]), column.Path())
		require.Len(t, upper, len(p.values[0]), column.Path())
	}
	for _, value := range p.values {
		if compareValues(column, lower, value) > 0 || compareValues(column, value, upper) > 0 {
			t.Fatalf("%s has %x, outside its bounds %x and %x", column.Path(), value, lower, upper)
		}
	}
}
