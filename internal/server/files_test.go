package server_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/puffin"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/testkit"
)

const filePathID = 2147483546

func readLocal(t *testing.T, location string) []byte {
	content, err := os.ReadFile(strings.TrimPrefix(location, "file://"))
	require.NoError(t, err)
	return content
}

// entries reads a snapshot's manifest entries, and asserts the rules for manifests on the way.
func entries(t *testing.T, snapshot icetable.Snapshot) (live []iceberg.DataFile, own map[iceberg.ManifestEntryStatus]int) {
	require.Contains(t, string(readLocal(t, snapshot.ManifestList)), `"r508"`)
	manifests, err := snapshot.Manifests(iceio.LocalFS{})
	require.NoError(t, err)
	own = map[iceberg.ManifestEntryStatus]int{}
	for _, m := range manifests {
		content := readLocal(t, m.FilePath())
		require.Len(t, content, int(m.Length()))
		for _, key := range []string{"\x0cschema", "partition-spec-id", "format-version", `"r2"`, `"r102"`} {
			require.Contains(t, string(content), key)
		}
		for e, err := range m.Entries(iceio.LocalFS{}, false) {
			require.NoError(t, err)
			if e.SnapshotID() == snapshot.SnapshotID {
				own[e.Status()]++
			}
			if e.Status() != iceberg.EntryStatusDELETED {
				require.Len(t, readLocal(t, e.DataFile().FilePath()), int(e.DataFile().FileSizeBytes()))
				live = append(live, e.DataFile())
			}
		}
	}
	return live, own
}

type place struct {
	path string
	pos  int64
}

// checkPositionDeletes adds a file's rows to deleted. Doris subtracts their number, so each must name another live row.
func checkPositionDeletes(t *testing.T, f iceberg.DataFile, data map[string]iceberg.DataFile, deleted map[place]bool) {
	reader := openParquet(t, f.FilePath())
	require.Equal(t, 2, reader.MetaData().NumColumns())
	for i, want := range []string{"file_path 2147483546 required", "pos 2147483545 required"} {
		node := reader.MetaData().Schema.Column(i).SchemaNode()
		require.Equal(t, want, fmt.Sprint(node.Name(), " ", node.FieldID(), " ", node.RepetitionType()))
	}
	arrowReader, err := pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	content, err := arrowReader.ReadTable(t.Context())
	require.NoError(t, err)
	paths, positions := content.Column(0).Data().Chunk(0).(*array.String), content.Column(1).Data().Chunk(0).(*array.Int64)
	require.EqualValues(t, f.Count(), paths.Len())
	for i := range paths.Len() {
		row, target := place{paths.Value(i), positions.Value(i)}, data[paths.Value(i)]
		if target == nil || row.pos < 0 || row.pos >= target.Count() || deleted[row] {
			t.Fatalf("%s deletes %v, which is no live row", f.FilePath(), row)
		}
		if deleted[row] = true; i == 0 || paths.Value(i) != paths.Value(i-1) {
			require.Equal(t, f.Partition(), target.Partition())
		}
		if i > 0 && cmp.Or(cmp.Compare(paths.Value(i-1), paths.Value(i)), cmp.Compare(positions.Value(i-1), positions.Value(i))) >= 0 {
			t.Fatalf("row %d of %s is out of order", i, f.FilePath())
		}
	}
	require.Equal(t, paths.Value(0), string(f.LowerBoundValues()[filePathID]))
	require.Equal(t, paths.Value(paths.Len()-1), string(f.UpperBoundValues()[filePathID]))
}

// checkVector compares a vector's entry with its data file, and with the Puffin footer, which DuckDB verifies.
func checkVector(t *testing.T, f, target iceberg.DataFile) {
	require.NotNil(t, target, "a vector has outlived its data file")
	for _, bounds := range []map[int][]byte{f.LowerBoundValues(), f.UpperBoundValues()} {
		require.Equal(t, target.FilePath(), string(bounds[filePathID]))
	}
	require.Equal(t, target.Partition(), f.Partition())
	positions, err := dv.ReadDV(iceio.LocalFS{}, f)
	require.NoError(t, err)
	require.Equal(t, f.Count(), positions.Cardinality())
	require.Less(t, slices.Max(slices.Collect(positions.Positions())), uint64(target.Count()))

	footer, err := puffin.NewReader(bytes.NewReader(readLocal(t, f.FilePath())))
	require.NoError(t, err)
	i := slices.IndexFunc(footer.Blobs(), func(b puffin.BlobMetadata) bool { return b.Offset == *f.ContentOffset() })
	require.NotEqual(t, -1, i)
	require.Equal(t, *f.ContentSizeInBytes(), footer.Blobs()[i].Length)
	require.Equal(t, map[string]string{"referenced-data-file": target.FilePath(), "cardinality": fmt.Sprint(f.Count())}, footer.Blobs()[i].Properties)
}

func checkSnapshot(t *testing.T, snapshot icetable.Snapshot) {
	live, own := entries(t, snapshot)
	data, vectors, totals := map[string]iceberg.DataFile{}, map[string]bool{}, map[string]int64{}
	for _, f := range live {
		if f.ContentType() == iceberg.EntryContentData {
			data[f.FilePath()] = f
			require.Equal(t, f.Count(), openParquet(t, f.FilePath()).NumRows())
			totals["data-files"]++
			totals["records"] += f.Count()
		}
	}
	deleted := map[place]bool{}
	for _, f := range live {
		require.NotEqual(t, iceberg.EntryContentEqDeletes, f.ContentType())
		size := f.FileSizeBytes()
		if f.FileFormat() == iceberg.PuffinFile {
			target := *f.ReferencedDataFile()
			require.False(t, vectors[target], "two vectors for one file")
			checkVector(t, f, data[target])
			vectors[target], size = true, *f.ContentSizeInBytes()
		} else if f.ContentType() == iceberg.EntryContentPosDeletes {
			checkPositionDeletes(t, f, data, deleted)
		}
		if totals["files-size"] += size; f.ContentType() != iceberg.EntryContentData {
			totals["delete-files"]++
			totals["position-deletes"] += f.Count()
		}
	}
	summary := snapshot.Summary.Properties
	for _, name := range []string{"data-files", "records", "delete-files", "position-deletes", "equality-deletes", "files-size"} {
		require.Equal(t, strconv.FormatInt(totals[name], 10), summary["total-"+name], name)
	}
	require.Equal(t, summary.GetInt("added-data-files", 0)+summary.GetInt("added-delete-files", 0), own[iceberg.EntryStatusADDED])
	require.Equal(t, summary.GetInt("removed-delete-files", 0)+summary.GetInt("deleted-data-files", 0), own[iceberg.EntryStatusDELETED])
}

func TestFilesKeepTheReadersRules(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		s := testkit.Start(t)
		table := pairs(s, "a.t", version, `"buckets": 1`)
		table.Commit(ids(1, 30_000, 0))
		table.Commit(`{"id":1,"_op":"delete"}`)
		for n := range 18 {
			table.Commit(ids(2+n, 4+2*n, 1+n))
			if n == 9 {
				s.Restart()
			}
		}
		table.Commit(ids(2, 30_000, -1))
		lake := testkit.LoadLake(t, s.URL, "a.t")
		snapshots := lake.Metadata().Snapshots()
		require.Len(t, snapshots, 21)
		for i, snapshot := range snapshots {
			require.Equal(t, []icetable.Operation{"append", "delete", "overwrite"}[min(i, 2)], snapshot.Summary.Operation)
			checkSnapshot(t, snapshot)
		}
		manifests, err := lake.CurrentSnapshot().Manifests(iceio.LocalFS{})
		require.NoError(t, err)
		require.Less(t, len(manifests), 16)
		require.Len(t, table.Rows(), 29_999)
		require.EqualValues(t, 29_999, table.Info().Statistics.Rows)
	})
}

func TestRowIDsSurviveMergedManifests(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.t", `"format_version": 3`, `"buckets": 1`)
	firstIDs := map[string]int64{}
	for n := range 20 {
		table.Commit(ids(3*n, 3*n+2, 0))
		live, _ := entries(t, *testkit.LoadLake(t, s.URL, "a.t").CurrentSnapshot())
		slices.SortFunc(live, func(a, b iceberg.DataFile) int { return cmp.Compare(*a.FirstRowID(), *b.FirstRowID()) })
		for i, f := range live {
			if earlier, seen := firstIDs[f.FilePath()]; seen {
				require.Equal(t, earlier, *f.FirstRowID())
			}
			firstIDs[f.FilePath()] = *f.FirstRowID()
			require.True(t, i == 0 || *f.FirstRowID() >= *live[i-1].FirstRowID()+3)
		}
	}
	require.Len(t, firstIDs, 20)
}

func TestDataFileTypesAndStatistics(t *testing.T) {
	s := testkit.Start(t)
	table := s.Create(`{"name": "a.t", "merge": "append", "columns": [
		{"name": "f", "type": "double"}, {"name": "small", "type": "decimal(9,2)"}, {"name": "middle", "type": "decimal(18,2)"},
		{"name": "large", "type": "decimal(20,2)"}, {"name": "local", "type": "timestamp"}, {"name": "utc", "type": "timestamptz"},
		{"name": "b", "type": "boolean"}, {"name": "s", "type": "string"}, {"name": "bytes", "type": "binary"},
		{"name": "in", "type": {"type": "struct", "fields": [{"name": "x", "type": "int", "required": true}]}}]}`)
	table.Commit(`{"f": "NaN", "small": -1.28, "b": true, "s": "ééééééééééééééééé", "bytes": "////////////////////////", "in": {"x": -7}}
		{"f": -0.0, "small": 1.28, "b": true, "s": "aaaaaaaaaaaaaaaaaaaaaaaa", "bytes": ""} {"f": 0} {"f": 2}`)
	live, _ := entries(t, *testkit.LoadLake(t, s.URL, "a.t").CurrentSnapshot())
	require.Len(t, live, 1)
	f, double := live[0], func(x float64) []byte { return binary.LittleEndian.AppendUint64(nil, math.Float64bits(x)) }
	require.Equal(t, map[int]int64{1: 1}, f.NaNValueCounts())
	require.Equal(t, map[int]int64{1: 0, 2: 2, 3: 4, 4: 4, 5: 4, 6: 4, 7: 2, 8: 2, 9: 2, 11: 3}, f.NullValueCounts())
	require.Len(t, f.ValueCounts(), 10)
	require.Len(t, f.ColumnSizes(), 10)
	minusSeven := []byte{0xf9, 0xff, 0xff, 0xff}
	require.Equal(t, map[int][]byte{1: double(math.Copysign(0, -1)), 2: {0x80}, 7: {1}, 8: []byte("aaaaaaaaaaaaaaaa"), 9: {}, 11: minusSeven}, f.LowerBoundValues())
	require.Equal(t, map[int][]byte{
		1: double(2), 2: {0, 0x80}, 7: {1}, 8: []byte(strings.Repeat("é", 15) + "ê"), 9: slices.Repeat([]byte{0xff}, 18), 11: minusSeven,
	}, f.UpperBoundValues())

	columns := openParquet(t, f.FilePath()).MetaData().Schema
	for i, want := range []string{"DOUBLE", "INT32 Decimal", "INT64 Decimal", "FIXED_LEN_BYTE_ARRAY Decimal",
		"INT64 Timestamp(isAdjustedToUTC=false, timeUnit=microseconds", "INT64 Timestamp(isAdjustedToUTC=true, timeUnit=microseconds"} {
		require.Contains(t, fmt.Sprint(columns.Column(i).PhysicalType(), " ", columns.Column(i).LogicalType()), want)
	}
	require.Equal(t, 9, columns.Column(3).TypeLength())
}

func TestDeletesOneByOne(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		s := testkit.Start(t)
		table := pairs(s, "a.t", version, `"buckets": 1`, `"partition_by": ["v"]`)
		table.Commit(ids(1, 4, 5))
		for id := 1; id <= 3; id++ {
			table.Commit(fmt.Sprintf(`{"id":%d,"_op":"delete"}`, id))
		}
		require.Equal(t, []string{`{"id":4,"v":5}`}, table.Rows())
		table.Commit(ids(4, 4, 6))
		require.Equal(t, []string{`{"id":4,"v":6}`}, table.Rows())
		checkSnapshot(t, *testkit.LoadLake(t, s.URL, "a.t").CurrentSnapshot())
	})
}
