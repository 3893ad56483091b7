//go:build engines

package engines_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/e2e/internal/binary"
)

// flightKeys is the number of distinct (carrier, flight) in the file.
const flightKeys = 5725

func loadFlights(t *testing.T, table string, version int) []string {
	return []string{"load", table, binary.TestData(t, "flights.csv.gz"), "--key", "carrier,flight", "--null", "NA",
		"--format-version", fmt.Sprint(version)}
}

// copyDefinition makes an empty table like another, which commits at an interval.
func (s *server) copyDefinition(t *testing.T, from, to, interval string) {
	t.Helper()
	source := s.describe(t, from)
	s.create(t, api.TableDefinition{Name: to, Columns: source.Columns, PrimaryKey: source.PrimaryKey, BucketKey: source.BucketKey,
		Properties: map[string]string{"frazil.commit-interval": interval}})
}

// checkFlights compares rows with the answers that Python's csv module gives when the last row of each key wins.
func checkFlights(t *testing.T, rows []row) {
	t.Helper()
	var distance, delay, unknownDelays int64
	flights := map[string]row{}
	for _, r := range rows {
		flights[fmt.Sprint(r["carrier"], " ", r["flight"])] = r
		distance += integer(t, r["distance"])
		if r["arr_delay"] == nil {
			unknownDelays++
		} else {
			delay += integer(t, r["arr_delay"])
		}
	}
	equal(t, "the table",
		row{"rows": len(rows), "keys": len(flights), "distance": distance, "arr_delay": delay, "null arr_delay": unknownDelays},
		row{"rows": flightKeys, "keys": flightKeys, "distance": 5510613, "arr_delay": 1617, "null arr_delay": 121})
	one := flights["UA 1545"]
	equal(t, "UA 1545", []any{one["tailnum"], one["arr_delay"], one["time_hour"]}, []any{"N17730", -23, "2013-10-01T00:00:00Z"})
}

func TestFlights(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		s.Run(loadFlights(t, "nyc.flights", s.version)...)
		equal(t, "format version", s.describe(t, "nyc.flights").FormatVersion, s.version)

		// A quick machine may load the file within one commit interval, and so write no delete.
		s.copyDefinition(t, "nyc.flights", "nyc.often", "50ms")
		s.Run(loadFlights(t, "nyc.often", s.version)...)
		s.mustHaveDeletes(t, "nyc.often")

		for _, name := range []string{"nyc.flights", "nyc.often"} {
			t.Run(name, func(t *testing.T) {
				s.eachEngine(t, func(t *testing.T, e *reader) { checkFlights(t, e.scan(t, name, nil)) })
				events := map[string]int{}
				for event, err := range s.client.Table(name).Changes(t.Context(), client.ChangeOptions{}) {
					must(t, err)
					events[event.Op]++
				}
				equal(t, "the changelog", events, row{api.OpInsert: flightKeys, api.OpUpdate: 331051})
			})
		}
	})
}

func TestSparkSeesOneRowPerKeyDuringLoads(t *testing.T) {
	// The sum tells snapshots apart, since each holds its rows at other places.
	const query = `SELECT count(*) AS rows, count(DISTINCT carrier, flight) AS keys, sum(hash(_file, _pos)) AS snapshot FROM nyc.live`
	const wantedSnapshots = 6

	eachVersion(t, func(t *testing.T, s *server) {
		s.Run(loadFlights(t, "nyc.flights", s.version)...)
		s.copyDefinition(t, "nyc.flights", "nyc.live", "250ms")
		e := s.engine(t, spark)
		// This also warms Spark up, so that its next query falls within the first load.
		equal(t, "rows before the load", e.sql(t, query)[0]["rows"], 0)

		// Counts the starts and ends of loads, so it is odd while one runs.
		var edges atomic.Int64
		var stop atomic.Bool
		load, done := loadFlights(t, "nyc.live", s.version), make(chan struct{})
		go func() {
			defer close(done)
			for !stop.Load() {
				edges.Add(1)
				if out, err := s.Client(load...).CombinedOutput(); err != nil {
					t.Errorf("frazil load: %v\n%s", err, out)
					return
				}
				edges.Add(1)
			}
		}()
		finish := func() { stop.Store(true); <-done }
		defer finish()

		snapshots, queries := map[any]bool{}, 0
		for deadline := time.Now().Add(3 * time.Minute); len(snapshots) < wantedSnapshots || edges.Load() < 4; queries++ {
			if t.Failed() || time.Now().After(deadline) {
				t.Fatalf("stopped after %d queries, which saw %d snapshots during loads", queries, len(snapshots))
			}
			before := edges.Load()
			seen := e.sql(t, query)[0]
			equal(t, "rows, against distinct keys", seen["rows"], seen["keys"])
			if before >= 2 { // a delete must not show before its insert either
				equal(t, "keys after a whole load", seen["keys"], flightKeys)
			}
			if before%2 == 1 && seen["snapshot"] != nil {
				snapshots[seen["snapshot"]] = true
			}
		}
		finish()
		t.Logf("%d queries saw %d snapshots during %d loads", queries, len(snapshots), edges.Load()/2)
		s.mustHaveDeletes(t, "nyc.live")
		checkFlights(t, e.scan(t, "nyc.live", nil))
	})
}
