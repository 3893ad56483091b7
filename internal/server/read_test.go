package server_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/testkit"
)

func arrowLines(t *testing.T, stream string) []string {
	batches, err := ipc.NewReader(strings.NewReader(stream))
	require.NoError(t, err)
	var lines strings.Builder
	for batches.Next() {
		require.NoError(t, array.RecordToJSON(batches.RecordBatch(), &lines))
	}
	require.NoError(t, batches.Err())
	return strings.Fields(lines.String())
}

func TestLookups(t *testing.T) {
	s := testkit.Start(t)
	table := s.Create(`{"name": "a.t", "primary_key": ["name", "day"],
		"columns": [{"name": "day", "type": "date"}, {"name": "name", "type": "string"}, {"name": "v", "type": "long"}]}`)
	const row = `{"day":"2026-01-02","name":"a&b/c","v":2}`
	table.Commit(`{"day":"2026-01-02","name":"a&b/c","v":1}`)
	table.Commit(row)
	require.Len(t, table.Rows(), 1)

	require.Equal(t, row+"\n", s.Do("GET", table.Path+"/row?key=a%26b/c&key=2026-01-02", "").Want(t, 200).Body)
	s.Do("GET", table.Path+"/row?key=a&key=2026-01-02", "").Refused(t, 404, "no row")
	s.Do("GET", table.Path+"/row?key=a", "").Refused(t, 400, "(name, day)")
	s.Do("GET", table.Path+"/row?key=a&key=soon", "").Refused(t, 400, "not a date")

	const keys = `{"keys": [["x", "2026-01-02"], ["a&b/c", "2026-01-02"]]}`
	require.Equal(t, `{"rows":[null,`+row+"]}\n", s.Do("POST", table.Path+"/lookup", keys).Body)
	require.Equal(t, `{"rows":[]}`+"\n", s.Do("POST", table.Path+"/lookup", `{"keys":[]}`).Body)
	require.Equal(t, `{"rows":[`+row+"]}\n", s.Do("POST", table.Path+"/lookup", "day,name\n2026-01-02,a&b/c", "Content-Type", "text/csv").Body)
	lines := arrowLines(t, s.Do("POST", table.Path+"/lookup", keys, "Accept", string(client.Arrow)).Body)
	require.Len(t, lines, 2)
	require.JSONEq(t, `{"day":null,"name":null,"v":null}`, lines[0])
	require.JSONEq(t, row, lines[1])
	for _, bad := range []string{``, `{}`, `[]`, `{"keys":[["a"]]}`, `{"keys":[["a",null]]}`, `{"keys":[["a","2026-01-02",1]]}`, `{"keys":[],"x":1}`, `{"keys":[[`} {
		s.Do("POST", table.Path+"/lookup", bad).Want(t, 400)
	}
}

func TestEveryCursorResumesExactly(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		s := testkit.Start(t)
		table := pairs(s, "a.t", version)
		table.Commit(ids(1, 8, 0))
		table.Commit(ids(3, 5, 1) + `{"id":1,"_op":"delete"}`)
		snapshot := table.Events(client.Snapshot)
		require.Len(t, snapshot, 7)
		written := table.Put(ids(4, 9, 2))
		s.Restart()
		table.Put(ids(1, 2, 3))

		all := table.Events(client.Earliest)
		require.Len(t, all, 8+4+6+2)
		for i, e := range all {
			require.Equal(t, brief(all[i+1:]), brief(table.Events(e.Cursor)))
		}
		require.Equal(t, brief(all[18:]), brief(table.Events(written)))
		fromSnapshot := append(snapshot, all[12:]...)
		for i, e := range snapshot {
			resumed := table.Events(e.Cursor)
			require.Equal(t, brief(fromSnapshot[i+1:]), brief(resumed))
			require.Equal(t, brief(all[13:]), brief(table.Events(resumed[len(snapshot)-i-1].Cursor)))
		}
		require.Empty(t, table.Events(client.Latest))
		require.Equal(t, brief(all[18:]), brief(table.Events(all[18].Time.In(time.FixedZone("", 7200)).Format(time.RFC3339Nano))))
		require.Len(t, table.Events("2000-01-01T00:00:00Z"), len(all))
		require.Empty(t, table.Events("2999-01-01T00:00:00Z"))

		for _, from := range []string{client.Earliest, client.Snapshot} {
			some := testkit.Events(t, table.Table, client.ChangeOptions{From: from, Buckets: []int{0, 3}})
			others := testkit.Events(t, table.Table, client.ChangeOptions{From: from, Buckets: []int{1, 2}})
			require.NotEmpty(t, some)
			require.NotEmpty(t, others)
			require.ElementsMatch(t, brief(table.Events(from)), brief(slices.Concat(some, others)))
		}
	})
}

func TestCursorsThatCannotResume(t *testing.T) {
	s := testkit.Start(t)
	table, other := pairs(s, "a.t"), pairs(s, "a.other")
	s.Do("GET", table.Path+"/changes?from="+other.Put(ids(1, 1, 0)), "").Refused(t, http.StatusGone, "another table")
	for _, from := range []string{"yesterday", "AQ", table.Put(ids(1, 1, 0))[:14]} {
		s.Do("GET", table.Path+"/changes?from="+url.QueryEscape(from), "").Refused(t, 400, "from must be")
	}
	s.Do("GET", table.Path+"/changes?buckets=4", "").Refused(t, 400, "0 to 3")

	brief := s.Create(`{"name": "a.brief", "merge": "append", "columns": [{"name": "id", "type": "long"}], "properties": {"frazil.snapshots.keep": "1", "frazil.history.keep": "0"}}`)
	brief.Commit(`{"id":1}`)
	inSnapshot := brief.Events(client.Snapshot)[0].Cursor
	brief.Commit(`{"id":2}`)
	s.Do("GET", brief.Path+"/changes?from="+inSnapshot, "").Refused(t, http.StatusGone, "expired")
}

// The snapshot is cut while writes go on, and the follower lives through a restart.
func TestFollowerFromSnapshotMissesNothing(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.t")
	const keys, rounds = 16, 60
	table.Put(ids(1, keys, 0))
	written := make(chan struct{})
	go func() {
		defer close(written)
		for v := 1; v <= rounds; v++ {
			if _, err := table.Write(t.Context(), client.JSON, []byte(ids(1, keys, v)), client.WriteOptions{}); err != nil {
				t.Error(err)
			}
		}
	}()
	rows, finished := map[string]string{}, 0
	for e, err := range table.Changes(t.Context(), client.ChangeOptions{From: client.Snapshot, Follow: true}) {
		require.NoError(t, err)
		id, _, _ := strings.Cut(string(e.After), ",")
		require.Equal(t, rows[id], string(e.Before))
		require.Equal(t, e.Snapshot, e.Op == api.OpInsert)
		if rows[id] = string(e.After); strings.HasSuffix(rows[id], fmt.Sprintf(":%d}", rounds)) {
			if finished++; finished == keys {
				<-written
				s.Restart("hot")
				table.Put(ids(1, 1, -1))
			}
		} else if finished == keys {
			require.JSONEq(t, `{"id":1,"v":-1}`, rows[id])
			break
		}
	}
}

func TestChangesAsArrow(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.t")
	require.Empty(t, arrowLines(t, s.Do("GET", table.Path+"/changes", "", "Accept", string(client.Arrow)).Body))
	table.Put(`{"id":1,"v":1} {"id":1,"v":2} {"id":1,"_op":"delete"}`)
	events := table.Events(client.Earliest)
	require.Equal(t, []string{
		`{"_cursor":"` + events[0].Cursor + `","_op":"+I","id":1,"v":1}`,
		`{"_cursor":null,"_op":"-U","id":1,"v":1}`,
		`{"_cursor":"` + events[1].Cursor + `","_op":"+U","id":1,"v":2}`,
		`{"_cursor":"` + events[2].Cursor + `","_op":"-D","id":1,"v":2}`,
	}, arrowLines(t, s.Do("GET", table.Path+"/changes", "", "Accept", string(client.Arrow)).Body))
}
