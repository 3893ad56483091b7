package server_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/testkit"
)

// folding creates the table of (id, v) with the key id, in which v has an aggregate.
func folding(s *testkit.Server, typ, aggregate string) *testkit.Table {
	return s.Create(fmt.Sprintf(`{"name": "a.%s", "merge": "aggregate", "primary_key": ["id"], "properties": {"frazil.commit-interval": "1h"},
		"columns": [{"name": "id", "type": "long"}, {"name": "v", "type": %q, "aggregate": %[1]q}]}`, aggregate, typ))
}

func rejected(t *testing.T, table *testkit.Table) []api.Rejection {
	all, err := table.Rejected(t.Context(), math.MaxInt32)
	require.NoError(t, err)
	return all
}

func TestTombstonesOutliveTheHotTierAndTheLog(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.b", `"version_column": "v"`)
	table.Commit(`{"id":1,"v":5}`)
	table.Commit(`{"id":1,"v":9,"_op":"delete"} {"id":2,"v":9,"_op":"delete"}`)
	_, err := table.Compact(t.Context())
	require.NoError(t, err)
	for _, lost := range [][]string{{"hot"}, nil} { // the second start reads them from Pebble
		s.Restart(lost...)
		table.Put(`{"id":1,"v":7} {"id":2,"v":8}`)
		require.Equal(t, []string{"", ""}, lookUp(t, table, 1, 2))
	}
	table.Post("", `{"id":1}`).Refused(t, http.StatusBadRequest, "the version column must be present")
	table.Put(`{"id":1,"v":9}`)
	require.Equal(t, []string{`{"id":1,"v":9}`}, lookUp(t, table, 1))

	table.Set("frazil.tombstones.keep", "1s")
	require.Eventually(t, func() bool {
		table.Put(`{"id":2,"v":8}`)
		return lookUp(t, table, 2)[0] != ""
	}, time.Minute, 100*time.Millisecond)
}

func TestManyTombstonesInOneRequest(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.b", `"version_column": "v"`, `"buckets": 1`)
	table.Commit(strings.ReplaceAll(ids(1, 60_000, 9), "}", `,"_op":"delete"}`))
	require.Empty(t, table.Events(client.Earliest))
	s.Restart("hot")
	table.Put(ids(1, 60_001, 8))
	table.Sound(1)
}

func TestOverflowRejectsOnlyItsRow(t *testing.T) {
	s := testkit.Start(t)
	table := folding(s, "long", "sum")
	table.Put(`{"id":1,"v":9223372036854775807}`)
	want := []api.Rejection{{Line: 1, Column: "v", Value: "1", Reason: "the result would not fit the type long"}}
	for _, lost := range [][]string{nil, {"hot"}} { // a retry hears the same, and adds nothing
		var result api.WriteResult
		answer := table.Post("", "{\"id\":1,\"v\":1}\n{\"id\":2,\"v\":3}", "Idempotency-Key", "k")
		require.Equal(t, 1, answer.Refused(t, http.StatusUnprocessableEntity, "1 of the rows could not be merged, and the other 1").Line)
		answer.Decode(t, &result)
		require.Equal(t, want, result.Rejected)
		require.Equal(t, []string{`{"id":1,"v":9223372036854775807}`, `{"id":2,"v":3}`}, lookUp(t, table, 1, 2))
		s.Restart(lost...)
	}
	kept := rejected(t, table)
	require.Len(t, kept, 1)
	require.JSONEq(t, `{"id":1,"v":1}`, kept[0].Row)

	_, err := table.Upsert(t.Context(), map[string]any{"id": 1, "v": 1})
	failure := new(api.Error)
	require.ErrorAs(t, err, &failure)
	require.Equal(t, want, failure.Applied.Rejected)
	table.Post("?on_error=skip", `{"id":1,"v":1}`).Want(t, http.StatusOK)
}

func TestMergedRowsThatGrowTooLargeAreRejected(t *testing.T) {
	table := folding(testkit.Start(t), "string", "listagg")
	large := fmt.Sprintf(`{"id":1,"v":%q}`, strings.Repeat("x", 1<<20))
	table.Put(large + large)
	table.Post("", large+`{"id":1,"v":"y"}`).Refused(t, http.StatusUnprocessableEntity, "the merged row would take")
	require.Len(t, lookUp(t, table, 1)[0], len(`{"id":1,"v":",,y"}`)+2<<20)
	require.Less(t, len(rejected(t, table)[0].Row), 17<<10)
	table.Sound(1)
}

func TestSumsAcrossDeletesAndRetries(t *testing.T) {
	table := folding(testkit.Start(t), "long", "sum")
	table.Commit(`{"id":1,"v":10}`)
	table.Put(`{"id":1,"_op":"delete"} {"id":1,"v":3}`)
	_, err := table.Compact(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{`{"id":1,"v":3}`}, table.Rows())

	from := table.Put(`[]`)
	table.Put(`{"id":2,"v":5}`, "Idempotency-Key", "k")
	table.Put(`{"id":2,"v":5}`, "Idempotency-Key", "k")
	table.Post("?merge=partial", `{"id":2,"v":5}`, "Idempotency-Key", "k").Refused(t, http.StatusUnprocessableEntity, "other parameters")
	table.Put(`{"id":2,"v":1}`)
	require.Equal(t, []string{`insert {"id":2,"v":5}`, `update {"id":2,"v":5} {"id":2,"v":6}`}, brief(table.Events(from)))
}

func TestBitmapsTakeIntegersInEveryFormat(t *testing.T) {
	table := folding(testkit.Start(t), "binary", "rbm32")
	table.Put(`{"id":1,"v":[1,2,3,4]} {"id":2,"v":1}`)
	table.Put("id,v\n2,2\n2,\"[3, 1]\"\n", "Content-Type", "text/csv")
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "v", Type: arrow.ListOf(arrow.PrimitiveTypes.Uint8), Nullable: true},
	}, nil), strings.NewReader(`[{"id": 2, "v": [4, 1]}, {"id": 2, "v": null}]`))
	require.NoError(t, err)
	table.Put(arrowStream(t, batch), "Content-Type", string(client.Arrow))
	// A run of 1 to 4, or the same four values in an array.
	require.Equal(t, []string{`{"id":1,"v":"OjAAAAEAAAAAAAMAEAAAAAEAAgADAAQA"}`, `{"id":2,"v":"OzAAAAEAAAMAAQABAAMA"}`}, lookUp(t, table, 1, 2))
}

func TestSkippedRowsAreKeptWithinBounds(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.b")
	var result api.WriteResult
	for range 2 {
		table.Post("?on_error=skip", "id,v\n1,1\n2,x\n3,3\n", "Content-Type", "text/csv", "Idempotency-Key", "k").Want(t, http.StatusOK).Decode(t, &result)
		require.Equal(t, []int{2, 1, 3}, []int{result.Rows, result.RejectedRows, result.Rejected[0].Line})
	}
	s.Restart("hot")
	kept := rejected(t, table)
	require.Len(t, kept, 1)
	require.Equal(t, []string{"2,x", "v", "x"}, []string{kept[0].Row, kept[0].Column, kept[0].Value})

	for n := range 1010 {
		table.Post("?on_error=skip", fmt.Sprintf(`{"id":"x%d"}`, n)).Want(t, http.StatusOK)
	}
	kept = rejected(t, table)
	require.Equal(t, []any{1000, "x10", "x1009"}, []any{len(kept), kept[0].Value, kept[999].Value})
	table.Sound(2)
}

func TestBadMergeDefinitions(t *testing.T) {
	s := testkit.Start(t)
	for more, message := range map[string]string{
		`"version_column": "w"`:                            "no such column",
		`"indexes": ["w"]`:                                 "no such column",
		`"properties": {"frazil.aggregate.v": "sum"}`:      "only under the merge aggregate",
		`"merge": "first", "version_column": "v"`:          "takes no version column",
		`"properties": {"frazil.tombstones.keep": "soon"}`: "it must be a time",
	} {
		definition := `{"name": "a.b", "primary_key": ["id"], "columns": [{"name": "id", "type": "long"}, {"name": "v", "type": "long"}], ` + more + "}"
		s.Do(http.MethodPost, "/api/v1/tables", definition).Refused(t, http.StatusBadRequest, message)
	}
	log := s.Create(`{"name": "a.log", "merge": "append", "columns": [{"name": "id", "type": "long"}]}`)
	log.Post("?merge=partial", `{"id":1}`).Refused(t, http.StatusBadRequest, "only takes whole rows")
	log.Post("?merge=sum", `{"id":1}`).Refused(t, http.StatusBadRequest, "merge must be partial")
}
