//go:build engines

package engines_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/frazildb/frazil/api"
)

// churn commits random upserts and deletes of a table of id, zone and round. Each upsert changes its row.
func churn(t *testing.T, tb *table, random *rand.Rand, round int) {
	t.Helper()
	var rows []row
	for range 20 {
		if id := random.IntN(200); random.IntN(4) == 0 {
			rows = append(rows, row{"id": id, "_op": "delete"})
		} else {
			rows = append(rows, row{"id": id, "zone": fmt.Sprint("zone ", random.IntN(2)), "round": round})
		}
	}
	tb.commit(t, rows...)
}

func churned(name string) api.TableDefinition {
	return api.TableDefinition{Name: name, Columns: columns("id", "long", "zone", "string", "round", "int"),
		PartitionBy: []string{"zone"}, Buckets: 2}
}

func TestManyCommits(t *testing.T) {
	const commits = 36
	eachVersion(t, func(t *testing.T, s *server) {
		tb, random, e := s.create(t, churned("history.churned")), rand.New(rand.NewPCG(1, 2)), s.engine(t, spark)
		states := map[int64][]row{}
		var seen lineage
		for round := range commits {
			if round == commits/2 { // manifests are then merged from their files, and not from memory
				s.Kill()
				s.Restart()
			}
			churn(t, tb, random, round)
			if round%6 == 5 {
				states[s.describe(t, tb.Name).Statistics.SnapshotID] = tb.rows()
				if s.version == 3 {
					seen.check(t, e, tb)
				}
			}
		}
		s.mustHaveDeletes(t, tb.Name)
		tb.verify(t)
		checkTotals(t, tb)

		manifests := e.sql(t, "SELECT count_if(content = 0) AS data, sum(existing_data_files_count) AS carried FROM %s.manifests", tb.Name)[0]
		if integer(t, manifests["data"]) >= commits || integer(t, manifests["carried"]) == 0 {
			t.Errorf("no manifests were merged: %v", manifests)
		}
		for snapshot, rows := range states {
			sameRows(t, "time travel in Spark", e.sql(t, "SELECT * FROM %s VERSION AS OF %d", tb.Name, snapshot), rows)
			sameRows(t, "time travel in DuckDB", s.engine(t, duckdb).sql(t, "SELECT * FROM frazil.%s AT (VERSION => %d)", tb.Name, snapshot), rows)
		}
		if s.version == 3 {
			if seen.survivors == 0 {
				t.Error("no row lasted from one look at the row ids to the next")
			}
			const ids = "SELECT id, _row_id FROM frazil.%s"
			sameRows(t, "DuckDB's row ids, against Spark's", s.engine(t, duckdb).sql(t, ids, tb.Name), e.sql(t, ids, tb.Name))
		}
	})
}

func TestCompactedTables(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		definition := churned("history.compacted")
		definition.Properties = map[string]string{"frazil.compaction.auto": "true"}
		tb, random, e := s.create(t, definition), rand.New(rand.NewPCG(3, 4)), s.engine(t, spark)
		var seen lineage
		for round := range 36 {
			if churn(t, tb, random, round); round%12 == 11 {
				if tb.verify(t); s.version == 3 {
					seen.check(t, e, tb)
				}
			}
		}
		replaced := e.sql(t, "SELECT count_if(operation = 'replace') AS n FROM %s.snapshots", tb.Name)[0]
		if integer(t, replaced["n"]) == 0 {
			t.Error("the table never compacted itself")
		}
		_, err := s.client.Table(tb.Name).Compact(t.Context())
		must(t, err)
		tb.verify(t)
		checkTotals(t, tb)
		if s.version == 3 {
			seen.check(t, e, tb)
			const ids = "SELECT id, _row_id FROM frazil.%s"
			sameRows(t, "DuckDB's row ids, against Spark's", s.engine(t, duckdb).sql(t, ids, tb.Name), e.sql(t, ids, tb.Name))
		}
	})
}

// lineage remembers the row ids that a table has shown.
type lineage struct {
	owners    map[int64]string // the version of a row that had each id
	versions  map[string]row
	survivors int
}

// check fails if a version of a row has changed its lineage, or has an id that another has ever had.
func (l *lineage) check(t *testing.T, e *reader, tb *table) {
	t.Helper()
	if l.owners == nil {
		l.owners, l.versions = map[int64]string{}, map[string]row{}
	}
	rows := e.sql(t, "SELECT id, round, _row_id, _last_updated_sequence_number FROM %s", tb.Name)
	equal(t, "rows", len(rows), len(tb.model))
	for _, r := range rows {
		version, id := fmt.Sprintf("key %v of round %v", r["id"], r["round"]), integer(t, r["_row_id"])
		if owner, taken := l.owners[id]; taken && owner != version {
			t.Errorf("%s and %s share the row id %d", owner, version, id)
		}
		if earlier, known := l.versions[version]; known {
			equal(t, "the lineage of "+version, r, earlier)
			l.survivors++
		}
		l.owners[id], l.versions[version] = version, r
	}
}

// DuckDB 1.5.5 gives a small vector the bits of a larger one that comes just before it in a Puffin file.
func TestVectorsOfUnequalSizes(t *testing.T) {
	const perZone = 4000
	eachVersion(t, func(t *testing.T, s *server) {
		definition := idAndValue("history.unequal")
		definition.PartitionBy = []string{"v"}
		tb := s.create(t, definition)
		var inserts, deletes []row
		for id := range 4 * perZone {
			zone := id / perZone
			inserts = append(inserts, row{"id": id, "v": zone})
			if zone == 1 && id%2 == 0 || id%perZone == zone {
				deletes = append(deletes, row{"id": id, "_op": "delete"})
			}
		}
		tb.commit(t, inserts...)
		tb.commit(t, deletes...)
		tb.verify(t)
	})
}
