// Package testkit is what tests of the whole server share: a server in the test's process, and an outside reader.
package testkit

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/ident"
)

// IcebergPath is a table's path in the Iceberg REST API.
func IcebergPath(t testing.TB, table string) string {
	name, err := ident.ParseTable(table)
	require.NoError(t, err)
	return "/v1/namespaces/" + url.QueryEscape(strings.Join(name.Parent(), "\x1f")) + "/tables/" + url.QueryEscape(name.Last())
}

// LoadLake opens a table's current snapshot through the REST catalog, with iceberg-go's own reader.
func LoadLake(t testing.TB, server, table string) *icetable.Table {
	t.Helper()
	answer := Do(t, http.MethodGet, server+IcebergPath(t, table), "")
	require.Equal(t, http.StatusOK, answer.Status, answer.Body)
	var loaded struct {
		Location string `json:"metadata-location"`
	}
	answer.Decode(t, &loaded)
	lake, err := icetable.NewFromLocation(t.Context(), []string{table}, loaded.Location, openFiles, nil)
	require.NoError(t, err)
	return lake
}

// Scan gives the rows that iceberg-go's reader finds.
func Scan[Row any](t testing.TB, lake *icetable.Table, options ...icetable.ScanOption) (rows []Row) {
	t.Helper()
	_, batches, err := lake.Scan(options...).ToArrowRecords(t.Context())
	require.NoError(t, err)
	var lines bytes.Buffer
	for batch, err := range batches {
		require.NoError(t, err)
		require.NoError(t, array.RecordToJSON(batch, &lines))
	}
	for decoder := json.NewDecoder(&lines); decoder.More(); {
		var r Row
		require.NoError(t, decoder.Decode(&r))
		rows = append(rows, r)
	}
	return rows
}
