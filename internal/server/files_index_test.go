package server_test

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/testkit"
)

// checkPageIndex compares a chunk's indexes with its pages. StarRocks and Doris seek by the offsets, skip pages by the
// bounds, and count rows from each page's first to apply position deletes. It reports whether there were bounds.
func checkPageIndex(t *testing.T, reader *file.Reader, g, c int, pages []page) bool {
	chunk, err := reader.MetaData().RowGroup(g).ColumnChunk(c)
	require.NoError(t, err)
	indexes, err := reader.GetPageIndexReader().RowGroup(g)
	require.NoError(t, err)
	offsets, err := indexes.GetOffsetIndex(c)
	require.NoError(t, err)
	require.Len(t, offsets.GetPageLocations(), len(pages))
	offset, rows := chunk.DataPageOffset(), int64(0)
	for i, l := range offsets.GetPageLocations() {
		require.Equal(t, []int64{offset, rows}, []int64{l.Offset, l.FirstRowIndex})
		offset, rows = offset+int64(l.CompressedPageSize), rows+pages[i].rows
	}
	require.Equal(t, []int64{chunkStart(chunk) + chunk.TotalCompressedSize(), reader.RowGroup(g).NumRows()}, []int64{offset, rows})

	if chunk.GetColumnIndexLocation() == nil {
		return false
	}
	index, err := indexes.GetColumnIndex(c)
	require.NoError(t, err)
	column := reader.MetaData().Schema.Column(c)
	require.Len(t, index.GetNullPages(), len(pages))
	require.Len(t, index.GetNullCounts(), len(pages), "Doris ignores an index without null counts")
	for i, p := range pages {
		require.Equal(t, len(p.values) == 0, index.GetNullPages()[i], "page %d of %s", i, column.Path())
		if column.MaxRepetitionLevel() == 0 { // neither filters on what lies in a list or map
			require.Equal(t, p.nulls, index.GetNullCounts()[i], "page %d of %s", i, column.Path())
		}
		if len(p.values) > 0 {
			p.checkBounds(t, column, index.GetMinValues()[i], index.GetMaxValues()[i])
		}
	}
	return true
}

// checkBloomFilter reports whether a chunk has one. Both hash a key's plain bytes, and skip the row group on a miss.
func checkBloomFilter(t *testing.T, reader *file.Reader, g, c int, whole page) bool {
	filters, err := reader.GetBloomFilterReader().RowGroup(g)
	require.NoError(t, err)
	filter, err := filters.GetColumnBloomFilter(c)
	require.NoError(t, err)
	if filter == nil {
		return false
	}
	chunk, err := reader.MetaData().RowGroup(g).ColumnChunk(c)
	require.NoError(t, err)
	require.Greater(t, int64(chunk.BloomFilterLength()), filter.Size(), "the length includes the header")
	require.Equal(t, 1, bits.OnesCount64(uint64(filter.Size())))
	for _, value := range whole.values {
		if !filter.CheckHash(filter.Hasher().Sum64(value)) {
			t.Fatalf("the bloom filter lacks %x", value)
		}
	}
	return true
}

// checkPruning compares all that a reader skips rows by with a data file's values. It gives the columns that have no
// bounds for their pages, and those that have bloom filters.
func checkPruning(t *testing.T, f iceberg.DataFile) (unbounded, filtered []string) {
	reader := openParquet(t, f.FilePath())
	require.Equal(t, 1, reader.NumRowGroups())
	first, err := reader.MetaData().RowGroup(0).ColumnChunk(0)
	require.NoError(t, err)
	require.Equal(t, []int64{chunkStart(first)}, f.SplitOffsets())
	for c := range reader.MetaData().NumColumns() {
		column, pages, whole := reader.MetaData().Schema.Column(c), readPages(t, reader.RowGroup(0), c), page{}
		for _, p := range pages {
			whole = page{append(whole.values, p.values...), whole.rows + p.rows, whole.nulls + p.nulls}
		}
		if !checkPageIndex(t, reader, 0, c, pages) {
			unbounded = append(unbounded, column.Path())
		}
		if checkBloomFilter(t, reader, 0, c, whole) {
			filtered = append(filtered, column.Path())
		}
		if id := int(column.SchemaNode().FieldID()); column.MaxRepetitionLevel() == 0 {
			require.Equal(t, []int64{whole.rows, whole.nulls}, []int64{f.ValueCounts()[id], f.NullValueCounts()[id]}, column.Path())
			s := reader.MetaData().RowGroups[0].Columns[c].MetaData.Statistics
			if s != nil && s.IsSetNullCount() {
				require.Equal(t, whole.nulls, s.GetNullCount(), column.Path())
			}
			if s != nil && s.IsSetMinValue() && s.IsSetMaxValue() {
				require.NotEqual(t, parquet.Types.Double, column.PhysicalType(), "bounds cannot tell of a NaN")
				whole.checkBounds(t, column, s.MinValue, s.MaxValue)
			}
		}
	}
	return unbounded, filtered
}

// checkFieldIDs compares ids by name. The level that Parquet puts between a list or map and its parts has neither.
func checkFieldIDs(t *testing.T, group *schema.GroupNode, fields []iceberg.NestedField) {
	if group.NumFields() == 1 && group.Field(0).RepetitionType() == parquet.Repetitions.Repeated {
		group = group.Field(0).(*schema.GroupNode)
	}
	for i, f := range fields {
		require.Equal(t, fmt.Sprint(f.Name, f.ID, f.Required),
			fmt.Sprint(group.Field(i).Name(), group.Field(i).FieldID(), group.Field(i).RepetitionType() == parquet.Repetitions.Required))
		if nested, ok := f.Type.(iceberg.NestedType); ok {
			checkFieldIDs(t, group.Field(i).(*schema.GroupNode), nested.Fields())
		}
	}
}

const assortedColumns = `{"name": "id", "type": "long"}, {"name": "n", "type": "int"}, {"name": "s", "type": "string"},
	{"name": "b", "type": "boolean"}, {"name": "f", "type": "double"}, {"name": "small", "type": "decimal(9,2)"},
	{"name": "large", "type": "decimal(30,2)"}, {"name": "at", "type": "timestamptz"}, {"name": "text", "type": "string"},
	{"name": "never", "type": "long"}, {"name": "in", "type": {"type": "struct", "fields": [{"name": "x", "type": "long", "required": true}]}},
	{"name": "list", "type": {"type": "list", "element": "long"}}, {"name": "map", "type": {"type": "map", "key": "string", "value": "int"}}`

// assortedRows has both signs, bytes above 127, empty text, long runs of nulls, and one value too long for statistics.
func assortedRows(count int) string {
	var rows strings.Builder
	for i := range count {
		n := i*7919%count - count/2
		fmt.Fprintf(&rows, `{"id": %d, "n": %d, "s": "%c%d"`, int64(n)<<24, n, []rune("aé😀")[i%3], n)
		if i/4000 != 1 && i%7 != 3 {
			text := []string{"", "a"}[i%2]
			if i == 1 {
				text = strings.Repeat("z", 5000)
			}
			fmt.Fprintf(&rows, `, "b": %t, "f": %s, "small": "%d.01", "large": "%d00000000000000.01", "at": "%d-01-01T00:00:00Z", "text": %q`,
				i > 9000 && i%5 > 0, []string{`"NaN"`, "1.5"}[i%2], n, n|1, 1900+i%200, text)
			fmt.Fprintf(&rows, `, "in": {"x": %d}, "list": [%s], "map": {"k%d": %d, "none": null}`,
				n, strings.Join(slices.Repeat([]string{fmt.Sprint(n)}, i%6), ","), i, n)
		}
		rows.WriteString("}\n")
	}
	return rows.String()
}

func TestIndexesAndFiltersHideNoRow(t *testing.T) {
	s, rows := testkit.Start(t), assortedRows(12_000)
	for key, version := range map[string]int{"id": 2, "n": 2, "s": 3} {
		t.Run(key, func(t *testing.T) {
			table := s.Create(fmt.Sprintf(`{"name": "a.%s", "columns": [%s], "primary_key": [%[1]q], "buckets": 1, "format_version": %[3]d,
				"properties": {"frazil.commit-interval": "1h", "frazil.compaction.auto": "false"}}`, key, assortedColumns, version))
			check := func(wantFiltered []string) {
				lake := testkit.LoadLake(t, s.URL, table.Name)
				live, _ := entries(t, *lake.CurrentSnapshot())
				require.Len(t, live, 1)
				checkFieldIDs(t, openParquet(t, live[0].FilePath()).MetaData().Schema.Root(), lake.Schema().Fields())
				unbounded, filtered := checkPruning(t, live[0])
				require.Equal(t, []string{"f", "text", "list.list.element", "map.key_value.key", "map.key_value.value"}, unbounded)
				require.Equal(t, wantFiltered, filtered)
			}
			table.Commit(rows)
			check(nil)
			table.Commit(`{"id": 1, "n": 100000, "s": ""}`)
			_, err := table.Compact(t.Context())
			require.NoError(t, err)
			check([]string{key})
		})
	}
}
