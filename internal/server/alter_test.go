package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/server"
	"github.com/frazildb/frazil/internal/testkit"
)

func patch(s *testkit.Server, table *testkit.Table, change string) testkit.Answer {
	return s.Do(http.MethodPatch, table.Path, change)
}

func TestOldRowsTakeANewColumn(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.b", `"merge": "partial"`)
	table.Put(`{"id":1,"v":5}`)
	before := table.Info().Statistics.HotMemoryBytes
	patch(s, table, `{"add_columns": [{"name": "w", "type": "long"}]}`).Want(t, http.StatusOK)
	after := table.Info().Statistics
	require.Equal(t, []int64{before, 0, 1}, []int64{after.HotMemoryBytes, after.UnindexedRows, after.DataFiles}, "nothing is rebuilt or rewritten")
	table.Commit(`{"id":1,"w":9}`)
	require.Equal(t, []string{`{"id":1,"v":5,"w":9}`}, table.Rows())
}

func TestNestedFieldsEvolveInEveryTier(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		s := testkit.Start(t)
		table := s.Create(`{"name": "a.b", "primary_key": ["id"], "buckets": 1, "partition_by": ["at.zone"], ` + version + `, "columns": [
			{"name": "gone", "type": "string"}, {"name": "id", "type": "decimal(4,0)"},
			{"name": "at", "type": {"type": "struct", "fields": [{"name": "zone", "type": "int"}, {"name": "x", "type": "float"}, {"name": "y", "type": "string"}]}},
			{"name": "items", "type": {"type": "list", "element": {"type": "struct", "fields": [{"name": "n", "type": "int"}, {"name": "m", "type": "int"}]}}},
			{"name": "prices", "type": {"type": "map", "key": "string", "value": "decimal(5,2)"}}]}`)
		table.Commit(`{"gone":"g","id":1,"at":{"zone":-7,"x":0.5,"y":"y"},"items":[{"n":1,"m":2},null],"prices":{"a":1.5}} {"id":2}`)
		patch(s, table, `{"drop_columns": ["gone", "at.y"], "rename_columns": {"items.element.n": "m", "items.element.m": "n", "at": "place"},
			"widen_columns": {"id": "decimal(20,0)", "place.zone": "long", "place.x": "double", "items.element.m": "long", "prices.value": "decimal(30,2)"},
			"add_columns": [{"name": "place.y", "type": "string"}, {"name": "items.element.z", "type": "date"}]}`).Want(t, http.StatusOK)
		table.Commit(`{"id":3,"place":{"zone":-7,"y":"new"}}`)
		want := []string{
			`{"id":"1","place":{"zone":-7,"x":0.5,"y":null},"items":[{"m":1,"n":2,"z":null},null],"prices":{"a":"1.50"}}`,
			`{"id":"2","place":null,"items":null,"prices":null}`,
			`{"id":"3","place":{"zone":-7,"x":null,"y":"new"},"items":null,"prices":null}`,
		}
		for _, tier := range []string{"memory", "Pebble", "searched files", "indexed files", "compacted"} {
			index := func() {}
			switch tier {
			case "Pebble":
				s.Restart()
			case "searched files":
				s.Stop()
				s.Config.HotDisk, index = 0, occupy(t, s.Config.Indexing)
				s.Resume()
				s.Restart("hot")
			case "indexed files":
				s.Restart("hot")
				table.Sound(3)
			case "compacted":
				statistics, err := table.Compact(t.Context())
				require.NoError(t, err)
				require.EqualValues(t, 2, statistics.DataFiles, "a widened value is the same partition")
				s.Restart("hot")
			}
			require.Equal(t, want, lookUp(t, table, 1, 2, 3), tier)
			index()
		}
		for i, e := range table.Events(client.Earliest) {
			require.Equal(t, want[i], string(e.After))
		}
		table.Sound(3)
	})
}

func TestChangesThatWouldBreakATableAreRefused(t *testing.T) {
	s := testkit.Start(t)
	table := s.Create(`{"name": "a.b", "primary_key": ["id"], "version_column": "v", "partition_by": ["zone"], "sort_by": ["s"], "indexes": ["n"], "columns": [
		{"name": "id", "type": "long"}, {"name": "v", "type": "long"}, {"name": "zone", "type": "int"}, {"name": "s", "type": "string"},
		{"name": "n", "type": "decimal(5,2)"}, {"name": "m", "type": {"type": "map", "key": "int", "value": "int"}}]}`)
	patch(s, table, `{"partition_by": []}`).Want(t, http.StatusOK)
	before := table.Info().TableDefinition
	for change, message := range map[string]string{
		`{"drop_columns": ["id"]}`:                                                        "frazil.bucket-key names it",
		`{"drop_columns": ["v"]}`:                                                         "frazil.version-column names it",
		`{"drop_columns": ["zone"]}`:                                                      "ever partitioned by",
		`{"drop_columns": ["s"]}`:                                                         "sort",
		`{"drop_columns": ["nothing"]}`:                                                   "no such column",
		`{"drop_columns": ["m.value"]}`:                                                   "cannot be renamed or dropped",
		`{"widen_columns": {"id": "string"}}`:                                             "string",
		`{"widen_columns": {"v": "int"}}`:                                                 "int",
		`{"widen_columns": {"n": "decimal(9,3)"}}`:                                        "decimal(9, 3)",
		`{"widen_columns": {"m.key": "long"}}`:                                            "a map's key cannot change",
		`{"rename_columns": {"s": "ID"}}`:                                                 "appears twice",
		`{"rename_columns": {"s": "_op"}}`:                                                "reserved",
		`{"add_columns": [{"name": "r", "type": "long", "required": true}]}`:              "cannot be required",
		`{"add_columns": [{"name": "id_bucket", "type": "long"}]}`:                        "id_bucket",
		`{"add_columns": [{"name": "s.x", "type": "long"}]}`:                              "only a struct takes a field",
		`{"partition_by": ["bucket(7, id)"]}`:                                             "its own buckets",
		`{"indexes": ["m"]}`:                                                              "cannot have an index",
		`{"properties": {"frazil.merge": "first"}}`:                                       "is fixed",
		`{"properties": {"frazil.version-column": null}}`:                                 "is fixed",
		`{"rename_columns": {"s": "t"}, "properties": {"frazil.version-column": "zone"}}`: "is fixed",
		`{"add_column": []}`:                                                              "unknown field",
	} {
		patch(s, table, change).Refused(t, http.StatusBadRequest, message)
	}
	patch(s, table, `{"add_columns": [{"name": "s", "type": "long"}]}`).Refused(t, http.StatusConflict, "already")
	require.Equal(t, before, table.Info().TableDefinition)

	var altered api.Table
	patch(s, table, `{"drop_columns": ["n"], "rename_columns": {"id": "key, really", "v": "id"}}`).Want(t, http.StatusOK).Decode(t, &altered)
	require.Equal(t, []any{[]string{"key, really"}, "id", 0}, []any{altered.PrimaryKey, altered.VersionColumn, len(altered.Indexes)})
	for updates, message := range map[string]string{
		`{"action": "set-current-schema", "schema-id": 0}`:                                              "cannot come back",
		`{"action": "remove-schemas", "schema-ids": [0]}`:                                               "keeps its earlier schemas",
		`{"action": "add-spec", "spec": {"fields": []}}, {"action": "set-default-spec", "spec-id": -1}`: "must keep bucket(4, key, really)",
	} {
		s.Do(http.MethodPost, testkit.IcebergPath(t, "a.b"), `{"updates": [`+updates+`]}`).Refused(t, http.StatusBadRequest, message)
	}
}

func TestWritersAndReadersGoOnWhileATableIsAltered(t *testing.T) {
	s := testkit.Start(t, func(c *server.Config) { c.Memory.Generations = 64 << 10 })
	table := s.Create(`{"name": "a.b", "merge": "aggregate", "primary_key": ["id"], "properties": {"frazil.commit-interval": "20ms"},
		"columns": [{"name": "id", "type": "int"}, {"name": "v", "type": "int", "aggregate": "sum"}]}`)
	impatient, err := client.New(s.URL, client.WithRetryFor(0))
	require.NoError(t, err)
	defer impatient.Close()
	const keys = 300
	var rounds, followed atomic.Int64
	var done atomic.Bool
	handle := impatient.Table("a.b")
	var writers, follower errgroup.Group
	for n := range 3 {
		writers.Go(func() error {
			for !done.Load() {
				if _, err := handle.Write(t.Context(), client.JSON, []byte(ids(1, keys, 1)), client.WriteOptions{WaitForLake: n == 0}); err != nil {
					return err
				}
				var found struct{ V int64 }
				acknowledged := rounds.Add(1)
				if _, err := handle.Get(t.Context(), &found, keys); err != nil || found.V < acknowledged {
					return fmt.Errorf("%d after %d acknowledged (%w)", found.V, acknowledged, err)
				}
			}
			return nil
		})
	}
	following, stop := context.WithCancel(t.Context())
	follower.Go(func() error {
		sums := map[int]int64{}
		for e, err := range handle.Changes(following, client.ChangeOptions{Follow: true}) {
			var after struct {
				ID int
				V  int64
			}
			if following.Err() != nil {
				return nil
			} else if err != nil || json.Unmarshal(e.After, &after) != nil || after.V != sums[after.ID]+1 {
				return fmt.Errorf("%s follows %d (%w)", e.After, sums[after.ID], err)
			}
			sums[after.ID]++
			followed.Add(1)
		}
		return nil
	})
	for n := range 12 {
		seen := rounds.Load()
		require.Eventually(t, func() bool { return rounds.Load() > seen }, time.Minute, time.Millisecond)
		change := fmt.Sprintf(`{"add_columns": [{"name": "c%d", "type": "string"}], "indexes": [%s]}`, n, []string{"", `"v"`}[n%2])
		if n == 5 {
			change = `{"widen_columns": {"id": "long", "v": "long"}, "drop_columns": ["c0"]}`
		}
		patch(s, table, change).Want(t, http.StatusOK)
	}
	done.Store(true)
	require.NoError(t, writers.Wait())
	for deadline := time.Now().Add(time.Minute); followed.Load() < keys*rounds.Load() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	stop()
	require.NoError(t, follower.Wait())
	require.Equal(t, keys*rounds.Load(), followed.Load())
	lists, err := table.LookupIndex(t.Context(), "v", rounds.Load())
	require.NoError(t, err)
	require.Len(t, lists[0], keys)
	table.Sound(keys)
}

func TestARequestThatSpansAChangeKeepsItsMeaning(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.b", `"merge": "partial"`)
	body, sending := io.Pipe()
	var status errgroup.Group
	status.Go(func() error {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+table.Path+"/rows", body)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err == nil && (response.Body.Close() != nil || response.StatusCode != http.StatusOK) {
			err = fmt.Errorf("the write got %s", response.Status)
		}
		return err
	})
	_, err := io.WriteString(sending, ids(1, 20_000, 5))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return s.Tables.Writes.Used() > 0 }, time.Minute, time.Millisecond)
	patch(s, table, `{"rename_columns": {"v": "old"}, "add_columns": [{"name": "v", "type": "string"}]}`).Want(t, http.StatusOK)
	table.Put(`{"id":1,"v":"new"}`)
	require.NoError(t, sending.Close())
	require.NoError(t, status.Wait())
	require.Equal(t, []string{`{"id":1,"old":5,"v":"new"}`}, lookUp(t, table, 1))
}

func TestArrowFollowersGetANewStreamWhereColumnsChange(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.b")
	table.Put(`{"id":1,"v":1}`)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+table.Path+"/changes?follow=true", nil)
	require.NoError(t, err)
	request.Header.Set("Accept", string(client.Arrow))
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	patch(s, table, `{"rename_columns": {"v": "w"}}`).Want(t, http.StatusOK)
	table.Put(`{"id":2,"w":2}`)
	var seen []string
	for len(seen) < 2 {
		batches, err := ipc.NewReader(response.Body)
		require.NoError(t, err)
		for len(seen) < 2 && batches.Next() {
			if batch := batches.RecordBatch(); batch.NumRows() > 0 {
				seen = append(seen, batch.ColumnName(2)+batch.Column(2).String())
			}
		}
	}
	require.Equal(t, "v[1] w[2]", strings.Join(seen, " "))
}
