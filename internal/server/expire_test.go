package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/testkit"
)

func timed(s *testkit.Server, typ string, more string) *testkit.Table {
	return s.Create(fmt.Sprintf(`{"name": "a.t", "buckets": 1, "columns": [{"name": "id", "type": "long"}, {"name": "at", "type": %q}], %s,
		"properties": {"frazil.commit-interval": "50ms", "frazil.compaction.auto": "false", "frazil.ttl-column": "at"}}`, typ, more))
}

// aged writes a row that is so many days old.
func aged(id int, days float64) string {
	return fmt.Sprintf(`{"id":%d,"at":%q}`, id, time.Now().Add(-time.Duration(days*24*float64(time.Hour))).UTC().Format("2006-01-02T15:04:05.000Z"))
}

func awaitIDs(t *testing.T, s *testkit.Server, want ...int) {
	t.Helper()
	var got []int
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		got = nil
		for _, r := range testkit.Scan[struct{ ID int }](t, testkit.LoadLake(t, s.URL, "a.t")) {
			got = append(got, r.ID)
		}
		if slices.Sort(got); slices.Equal(want, got) {
			return
		}
	}
	require.Equal(t, want, got)
}

func TestKeyedRowsExpireAsDeletes(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		s := testkit.Start(t, onlyPositions)
		table := timed(s, "timestamptz", version+`, "primary_key": ["id"]`)
		table.Commit(aged(1, 40) + aged(2, 35))
		table.Commit(aged(3, 40) + aged(4, 20) + aged(5, 40) + `{"id":6}`)
		table.Set("frazil.commit-interval", "1h")
		s.Restart()
		table.Commit(aged(7, 1))
		cursor := table.Put(aged(5, 1)) // which the lake has yet to learn
		table.Set("frazil.ttl", "30d")
		require.Eventually(t, func() bool { return len(table.Events(cursor)) >= 3 }, time.Minute, 10*time.Millisecond)
		table.Set("frazil.commit-interval", "50ms")
		awaitIDs(t, s, 4, 5, 6, 7)
		for i, e := range brief(table.Events(cursor)) {
			require.Regexp(t, fmt.Sprintf(`^delete {"id":%d,`, i+1), e)
		}
		table.Set("frazil.ttl", "10d")
		awaitIDs(t, s, 5, 6, 7)
		require.Eventually(t, func() bool { return table.Info().Statistics.DataFiles == 3 }, time.Minute, 10*time.Millisecond, "the first file goes whole")
		table.Sound(3)
	})
}

func TestAppendedRowsExpireWithoutEvents(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		s := testkit.Start(t)
		table := timed(s, "timestamptz", version+`, "merge": "append"`)
		table.Commit(aged(1, 40) + aged(2, 35))
		table.Commit(aged(3, 40) + aged(4, 20) + aged(5, 1))
		cursor := table.Put(aged(6, 40) + `{"id":7}`)
		s.Do("POST", table.Path+"/pause", "").Want(t, 200)
		table.Set("frazil.ttl", "30d")
		table.Sound(7)
		s.Do("POST", table.Path+"/resume", "").Want(t, 200)
		awaitIDs(t, s, 4, 5, 7)
		require.Equal(t, icetable.OpDelete, testkit.LoadLake(t, s.URL, "a.t").CurrentSnapshot().Summary.Operation)
		require.EqualValues(t, 2, table.Info().Statistics.DataFiles, "the first file goes whole")
		s.Restart()
		table.Set("frazil.ttl", "10d")
		awaitIDs(t, s, 5, 7)
		table.Sound(2)

		table.Set("frazil.ttl", "1s")
		require.Empty(t, table.Events(cursor))
		table.Commit(aged(8, -1.0/86_400)) // and then only time passes
		awaitIDs(t, s, 7)
		table.Sound(1)
	})
}

func TestADateExpiresWithItsLastMoment(t *testing.T) {
	s := testkit.Start(t)
	table := timed(s, "date", `"merge": "append"`)
	day := time.Now().UTC().Truncate(24 * time.Hour).Add(-10 * 24 * time.Hour)
	table.Commit(fmt.Sprintf(`{"id":1,"at":%q} {"id":2,"at":%q}`, day.Add(-time.Hour).Format(time.DateOnly), day.Format(time.DateOnly)))
	table.Set("frazil.ttl", time.Since(day.Add(12*time.Hour)).String())
	awaitIDs(t, s, 2)
}

func TestATTLNeedsAColumnOfTime(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.t")
	for properties, cause := range map[string]string{
		`"frazil.ttl": "1h"`:                           "needs frazil.ttl-column",
		`"frazil.ttl": "1h", "frazil.ttl-column": "x"`: "no such column",
		`"frazil.ttl": "1h", "frazil.ttl-column": "v"`: "has the type long",
		`"frazil.ttl": "0"`:                            "at least 1s",
		`"frazil.ttl": "1m2d"`:                         "a time such as",
	} {
		s.Do("POST", testkit.IcebergPath(t, table.Name), `{"updates": [{"action": "set-properties", "updates": {`+properties+`}}]}`).Refused(t, 400, cause)
	}
}

func TestAnUnreadableFileDoesNotStopExpiry(t *testing.T) {
	s := testkit.Start(t)
	table := timed(s, "timestamptz", `"merge": "append"`)
	table.Commit(aged(1, 40) + aged(2, 1))
	first, err := filepath.Glob(strings.TrimPrefix(table.Info().Location, "file://") + "/data/*")
	require.NoError(t, err)
	require.NoError(t, os.Remove(first[0]))
	table.Commit(aged(3, 40))
	table.Set("frazil.ttl", "30d")
	require.Eventually(t, func() bool {
		d := table.Info()
		return d.Statistics.Rows == 2 && strings.Contains(d.Error, "expired rows cannot be deleted")
	}, time.Minute, 10*time.Millisecond)
}
