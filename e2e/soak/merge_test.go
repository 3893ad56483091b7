package soak

import (
	"cmp"
	"context"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/bench"
)

var mergeKeys = flag.Int("merge-keys", 0, "how many keys each table of TestMergeRates has; it is skipped without")

// TestMergeRates updates random keys of a table of each kind. They take turns, so that a slow spell hits all alike.
func TestMergeRates(t *testing.T) {
	if *mergeKeys == 0 {
		t.Skip("a soak: run it with -merge-keys 1000000")
	}
	const rounds = 3
	summed := bench.Columns()
	for i := 1; i <= 6; i++ {
		summed[i].Aggregate = "sum"
	}
	kinds := []api.TableDefinition{
		{Name: "merge.upsert"},
		{Name: "merge.partial", Merge: "partial"},
		{Name: "merge.aggregate", Merge: "aggregate", Columns: summed},
		{Name: "merge.indexed", Indexes: []string{"n3"}}, // which every update changes
	}
	process := serve(t, cmp.Or(*memory, "4GiB"))
	server := Connect(t, process.URL)
	for _, d := range kinds {
		if d.PrimaryKey = []string{"id"}; d.Columns == nil {
			d.Columns = bench.Columns()
		}
		_, err := server.CreateTable(t.Context(), d)
		require.NoError(t, err)
		filled := Table{Table: server.Table(d.Name), Shape: Shape{Keys: *mergeKeys}, versions: make([]uint16, *mergeKeys)}
		require.NoError(t, filled.Fill(t.Context()))
	}
	rates := make([][]float64, len(kinds))
	for range rounds {
		for n, d := range kinds {
			var steps []Step
			for client := range Clients {
				var columns []int
				if d.Merge == "partial" { // each client is a source of about half the columns
					columns = [][]int{{0, 1, 3, 5, 7, 9}, {0, 2, 4, 6, 8}}[client%2]
				}
				batch := bench.NewBatch(BatchRows)
				steps = append(steps, func(ctx context.Context) (int, error) {
					for !batch.Full() {
						batch.Add(bench.NewRow(rand.Int64N(int64(*mergeKeys)), rand.Uint64()))
					}
					return BatchRows, batch.Send(ctx, server.Table(d.Name), columns...)
				})
			}
			began := time.Now()
			rows := Start(t, 0, steps...).StopAfter(cmp.Or(*duration, 15*time.Second))
			_, err := server.Table(d.Name).Flush(t.Context())
			require.NoError(t, err)
			rates[n] = append(rates[n], float64(rows)/time.Since(began).Seconds())
			_, err = server.Table(d.Name).Compact(t.Context()) // or its upkeep would slow the next table
			require.NoError(t, err)
		}
	}
	for n, d := range kinds {
		check, err := server.Table(d.Name).Check(t.Context())
		require.NoError(t, err)
		require.Equal(t, []any{true, int64(*mergeKeys)}, []any{check.OK, check.LakeRows}, check.Problems)
		described, err := server.Table(d.Name).Describe(t.Context())
		require.NoError(t, err)
		t.Logf("%s: %.0f rows/s, %.2f of upsert, %d MiB in memory; rounds %.0f", d.Name, Median(rates[n]), Median(rates[n])/Median(rates[0]),
			described.Statistics.HotMemoryBytes>>20, rates[n])
	}
}
