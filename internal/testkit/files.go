package testkit

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Swept waits until a table's folder holds exactly the files that its metadata and retained snapshots name, by
// iceberg-go's reading of them, and then reads each of those snapshots.
func Swept(t testing.TB, server, table string) {
	t.Helper()
	path := server + "/api/v1/tables/" + url.PathEscape(table)
	Do(t, http.MethodPost, path+"/pause", "").Want(t, http.StatusOK) // or upkeep could expire a snapshot under the reader
	defer func() { Do(t, http.MethodPost, path+"/resume", "").Want(t, http.StatusOK) }()
	var lake *icetable.Table
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var loaded struct {
			Location string          `json:"metadata-location"`
			Metadata json.RawMessage `json:"metadata"`
		}
		Do(t, http.MethodGet, server+IcebergPath(t, table), "").Decode(t, &loaded)
		metadata, err := icetable.ParseMetadataBytes(loaded.Metadata)
		require.NoError(c, err)
		lake = icetable.New([]string{table}, metadata, loaded.Location, openFiles, nil)
		found, err := stored(t.Context(), metadata.Location())
		require.NoError(c, err)
		require.Equal(c, named(c, lake), found)
	}, time.Minute, 100*time.Millisecond)
	for _, snapshot := range lake.Metadata().Snapshots() {
		summary := snapshot.Summary.Properties
		rows := Scan[any](t, lake, icetable.WithSnapshotID(snapshot.SnapshotID))
		require.Len(t, rows, summary.GetInt("total-records", -1)-summary.GetInt("total-position-deletes", 0))
	}
}

func named(t require.TestingT, lake *icetable.Table) []string {
	locations := map[string]bool{lake.MetadataLocation(): true}
	for previous := range lake.Metadata().PreviousFiles() {
		locations[previous.MetadataFile] = true
	}
	for _, snapshot := range lake.Metadata().Snapshots() {
		locations[snapshot.ManifestList] = true
		manifests, err := snapshot.Manifests(files{})
		require.NoError(t, err)
		for _, m := range manifests {
			if locations[m.FilePath()] {
				continue
			}
			locations[m.FilePath()] = true
			for entry, err := range m.Entries(files{}, true) {
				require.NoError(t, err)
				locations[entry.DataFile().FilePath()] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(locations))
}
