package server_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/stretchr/testify/require"
)

// openParquet asserts the rules for every Parquet file: ids, and chunks that follow each other without a gap, since
// Doris merges its reads on that assumption.
func openParquet(t *testing.T, location string) *file.Reader {
	reader, err := file.OpenParquetFile(strings.TrimPrefix(location, "file://"), false)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, reader.Close()) })
	for g := range reader.NumRowGroups() {
		require.Positive(t, reader.RowGroup(g).NumRows())
		var end int64
		for c := range reader.MetaData().NumColumns() {
			require.Positive(t, reader.MetaData().Schema.Column(c).SchemaNode().FieldID())
			chunk, err := reader.MetaData().RowGroup(g).ColumnChunk(c)
			require.NoError(t, err)
			require.True(t, c == 0 || chunkStart(chunk) == end)
			end = chunkStart(chunk) + chunk.TotalCompressedSize()
			pageLengths(t, reader.RowGroup(g), c)
		}
	}
	return reader
}

func chunkStart(chunk *metadata.ColumnChunkMetaData) int64 {
	if chunk.HasDictionaryPage() {
		return chunk.DictionaryPageOffset()
	}
	return chunk.DataPageOffset()
}

// pageLengths counts the values of each data page of a chunk, and asserts zstd or snappy, version 1 and one simple encoding.
func pageLengths(t *testing.T, group *file.RowGroupReader, column int) (lengths []int) {
	chunk, err := group.MetaData().ColumnChunk(column)
	require.NoError(t, err)
	require.Contains(t, []compress.Compression{compress.Codecs.Zstd, compress.Codecs.Snappy}, chunk.Compression())
	want := parquet.Encodings.Plain
	if chunk.HasDictionaryPage() {
		want = parquet.Encodings.RLEDict
	}
	// StarRocks filters on dictionary codes unless the footer tells it of a plain page.
	var declared []parquet.Encoding
	for _, s := range chunk.EncodingStats() {
		if s.PageType == file.PageTypeDataPage {
			declared = append(declared, s.Encoding)
		}
	}
	require.Equal(t, []parquet.Encoding{want}, declared)

	pages, err := group.GetColumnPageReader(column)
	require.NoError(t, err)
	for pages.Next() {
		if _, isDictionary := pages.Page().(*file.DictionaryPage); !isDictionary {
			require.IsType(t, &file.DataPageV1{}, pages.Page())
			require.EqualValues(t, want, pages.Page().Encoding())
			lengths = append(lengths, int(pages.Page().NumValues()))
		}
	}
	require.NoError(t, pages.Err())
	return lengths
}
