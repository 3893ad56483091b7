package soak

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/testkit"
	"github.com/frazildb/frazil/internal/testkit/s3test"
)

var (
	onS3         = flag.Bool("s3", false, "run TestFreshnessOnFlakyS3")
	s3Partitions = flag.Int("s3-partitions", 0, "how many partition values its table has, besides its buckets")
)

func TestFreshnessOnFlakyS3(t *testing.T) {
	if !*onS3 {
		t.Skip("a soak: run it with -s3")
	}
	minio := s3test.Start(t)
	for _, version := range []int{2, 3} {
		shape := Shape{Name: fmt.Sprint("s3.v", version), Keys: 100_000, Partitions: *s3Partitions, FormatVersion: version}
		shape.Properties = map[string]string{"frazil.snapshots.keep": "10", "frazil.files.grace": "5s"} // so that a short run deletes files too
		t.Run(shape.Name, func(t *testing.T) { measureOnS3(t, minio.Proxy(t), shape) })
	}
}

func measureOnS3(t *testing.T, proxy *s3test.Proxy, shape Shape) {
	const requestRows = 500
	server := frazil.Serve(t, proxy.Flags()...)
	table := Connect(t, server.URL).Create(t, shape)
	require.NoError(t, table.Fill(t.Context()))
	proxy.Decide(s3test.Flaky)
	proxy.TakeCalls()
	load := Start(t, cmp.Or(*rate, 10_000), Split(table.Updates, shape.Keys, requestRows)...)
	f := measureFreshness(t, server.URL, table, cmp.Or(*duration, 2*time.Minute))
	rows, calls := load.Stop(), proxy.TakeCalls()
	p99 := f.delays[len(f.delays)*99/100]
	t.Logf("%d rows updated; ack to snapshot: median %.2f s, p99 %.2f s, max %.2f s, of %d", rows,
		f.delays[len(f.delays)/2].Seconds(), p99.Seconds(), f.delays[len(f.delays)-1].Seconds(), len(f.delays))
	each := ""
	for _, operation := range slices.Sorted(maps.Keys(calls)) {
		each += fmt.Sprintf(", %s %.1f", operation, float64(calls[operation])/float64(f.commits))
	}
	t.Logf("%d commits of ingest; requests for each, with upkeep and retries%s", f.commits, each)
	description, err := table.Describe(t.Context())
	require.NoError(t, err)
	t.Logf("left to scan: %d data files, %d delete files", description.Statistics.DataFiles, description.Statistics.DeleteFiles)
	proxy.Decide(nil) // the check reads every file
	check, err := table.Check(t.Context())
	require.NoError(t, err)
	require.Empty(t, check.Problems)
	require.EqualValues(t, shape.Keys+len(f.delays), check.LakeRows)
	require.Less(t, p99, 3*time.Second)
}

type freshness struct {
	delays  []time.Duration // in rising order
	commits int
}

// measureFreshness inserts rows with new keys one after another, and polls the Iceberg catalog as an engine would, for
// the snapshot whose row count takes each one in. Updates leave that count alone.
func measureFreshness(t *testing.T, server string, table *Table, lasting time.Duration) (f freshness) {
	var acks []time.Time // the probes' own until they have stopped
	probes := Start(t, 20, func(ctx context.Context) (int, error) {
		_, err := table.Upsert(ctx, map[string]int{"id": table.Keys + len(acks)})
		acks = append(acks, time.Now())
		return 1, err
	})
	var seen []time.Time // when each probe was
	for end, etag, stopped := time.Now().Add(lasting), "", false; !stopped || len(seen) < len(acks); time.Sleep(10 * time.Millisecond) {
		require.Less(t, time.Since(end), time.Minute, "the last probes are not in the lake")
		if !stopped && time.Now().After(end) {
			probes.Stop()
			stopped = true
		}
		answer := testkit.Do(t, http.MethodGet, server+testkit.IcebergPath(t, table.Name), "", "If-None-Match", etag)
		if answer.Status == http.StatusNotModified {
			continue
		}
		etag = answer.Want(t, http.StatusOK).Header.Get("ETag")
		if landed := rowCount(t, answer) - table.Keys - len(seen); landed > 0 {
			seen, f.commits = append(seen, slices.Repeat([]time.Time{time.Now()}, landed)...), f.commits+1
		}
	}
	for i, ack := range acks {
		f.delays = append(f.delays, max(0, seen[i].Sub(ack)))
	}
	slices.Sort(f.delays)
	return f
}

func rowCount(t *testing.T, answer testkit.Answer) int {
	var loaded struct{ Metadata json.RawMessage }
	answer.Decode(t, &loaded)
	metadata, err := icetable.ParseMetadataBytes(loaded.Metadata)
	require.NoError(t, err)
	summary := metadata.CurrentSnapshot().Summary.Properties
	return summary.GetInt("total-records", 0) - summary.GetInt("total-position-deletes", 0)
}
