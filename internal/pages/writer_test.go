package pages

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/row"
)

func TestLongValuesAreNotKeptAsBounds(t *testing.T) {
	typ := row.StructOf([]row.Field{{ID: 1, Name: "short", Type: row.TextType()}, {ID: 2, Name: "long", Type: row.TextType()}})
	var stored bytes.Buffer
	w := NewWriter(&stored, typ, Options{Codec: Snappy, PageBytes: 8 << 10, GroupBytes: 1 << 30, GroupRows: 1000})
	for n := range byte(50) {
		require.NoError(t, w.Add(typ.Join(nil, row.Values{{'A' + n}, bytes.Repeat([]byte{'A' + n}, 100_000)})))
	}
	summary, err := w.Close()
	require.NoError(t, err)
	require.Equal(t, bytes.Repeat([]byte{'A' + 49}, 100_000), summary.Columns[1].Upper)
	for _, p := range w.groups[0].chunks[1].pages {
		require.Nil(t, p.bounds.Upper)
	}
	reader, err := file.NewParquetReader(bytes.NewReader(stored.Bytes()))
	require.NoError(t, err)
	for column, indexed := range []bool{true, false} {
		chunk, err := reader.MetaData().RowGroup(0).ColumnChunk(column)
		require.NoError(t, err)
		require.Equal(t, indexed, chunk.GetColumnIndexLocation() != nil)
	}
}
