//go:build engines

package engines_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/frazildb/frazil/api"
)

func idAndValue(name string) api.TableDefinition {
	return api.TableDefinition{Name: name, Columns: columns("id", "long", "v", "long"), Buckets: 1}
}

func TestOddNames(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		t.Run("columns", func(t *testing.T) {
			tb := s.create(t, api.TableDefinition{Name: "cases.odd", Columns: columns("the id", "long", "1st-zone", "string", "größe", "int"),
				PrimaryKey: []string{"the id"}, PartitionBy: []string{"1st-zone"}})
			tb.commit(t, row{"the id": 1, "1st-zone": "north", "größe": 1}, row{"the id": 2, "1st-zone": "north", "größe": 2})
			moved := row{"the id": 2, "1st-zone": "south", "größe": 3}
			tb.commit(t, moved)
			s.eachEngine(t, func(t *testing.T, e *reader) {
				sameRows(t, "all", e.scan(t, tb.Name, nil), tb.rows())
				sameRows(t, "by zone", e.scan(t, tb.Name, &filter{"1st-zone", "string", "=", "south"}), []row{moved})
				sameRows(t, "by key", e.scan(t, tb.Name, &filter{"the id", "long", "=", 2}), []row{moved})
			})
		})
		t.Run("namespace", func(t *testing.T) {
			tb := s.create(t, idAndValue("my ns.my table"))
			tb.commit(t, row{"id": 1, "v": 5}, row{"id": 2, "v": 5})
			tb.commit(t, row{"id": 1, "v": 6})
			tb.verify(t)
		})
	})
}

func TestMovingRows(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		definition := idAndValue("cases.moving")
		definition.PartitionBy = []string{"v"}
		tb := s.create(t, definition)
		tb.commit(t, row{"id": 1, "v": 5})
		tb.commit(t, row{"id": 1, "v": 6})
		s.eachEngine(t, func(t *testing.T, e *reader) {
			sameRows(t, "all", e.scan(t, tb.Name, nil), []row{{"id": 1, "v": 6}})
			sameRows(t, "the old partition", e.scan(t, tb.Name, &filter{"v", "long", "=", 5}), nil)
		})
	})
}

func TestEmptyAndAppendTables(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		definition := idAndValue("cases.appended")
		definition.Merge, definition.Buckets = "append", 2
		tb := s.create(t, definition)
		t.Run("empty", func(t *testing.T) { tb.verify(t) })
		tb.commit(t, row{"id": 1, "v": 5}, row{"id": 1, "v": 5})
		tb.commit(t, row{"id": 1, "v": 5}, row{"v": 6})
		t.Run("duplicates", func(t *testing.T) { tb.verify(t) })
	})
}

func TestFloatStatistics(t *testing.T) {
	values := []any{"NaN", json.Number("-0.0"), json.Number("2.0")}
	eachVersion(t, func(t *testing.T, s *server) {
		for _, kind := range []string{"float", "double"} {
			t.Run(kind, func(t *testing.T) {
				tb := s.create(t, api.TableDefinition{Name: "cases.our_" + kind, Columns: columns("id", "long", "v", kind), Buckets: 1})
				var rows []row
				var tuples []string
				for id, v := range values {
					rows, tuples = append(rows, row{"id": id, "v": v}), append(tuples, fmt.Sprintf("(%d, %s('%s'))", id, kind, v))
				}
				tb.commit(t, rows...)

				// Engines differ in how they order NaN and -0.0, and in how they prune by them, so the
				// reference for each is what it makes of the same file from Spark.
				e, reference := s.engine(t, spark), "cases.sparks_"+kind
				e.sql(t, "CREATE TABLE %s USING iceberg TBLPROPERTIES ('format-version' = '%d') AS SELECT /*+ COALESCE(1) */ * FROM VALUES %s AS t(id, v)",
					reference, s.version, strings.Join(tuples, ", "))
				for _, name := range []string{tb.Name, reference} {
					sameRows(t, "the statistics of "+name,
						e.sql(t, "SELECT m.nan_value_count, m.lower_bound, m.upper_bound FROM (SELECT readable_metrics.v AS m FROM %s.files)", name),
						[]row{{"nan_value_count": 1, "lower_bound": values[1], "upper_bound": values[2]}})
				}
				s.eachEngine(t, func(t *testing.T, e *reader) {
					sameRows(t, "all", e.scan(t, tb.Name, nil), rows)
					sameRows(t, "v = 2", e.scan(t, tb.Name, &filter{"v", kind, "=", 2}), rows[2:])
					for _, where := range []filter{
						{"v", kind, "=", "NaN"}, {"v", kind, "=", "0.0"}, {"v", kind, "=", "-0.0"}, {"v", kind, "<=", "-0.0"},
						{"v", kind, "<", "0.0"}, {"v", kind, "<", "1"}, {"v", kind, ">=", "0.0"}, {"v", kind, ">", "1"}, {"v", kind, ">", "3"},
					} {
						sameRows(t, fmt.Sprint(where), e.scan(t, tb.Name, &where), e.scan(t, reference, &where))
					}
				})
			})
		}
	})
}

func TestDeletesOfOneFileInSeveralCommits(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		tb := s.create(t, idAndValue("cases.vectors"))
		tb.commit(t, row{"id": 1}, row{"id": 2}, row{"id": 3}, row{"id": 4})
		for id := 1; id <= 3; id++ {
			tb.commit(t, row{"id": id, "_op": "delete"})
		}
		equal(t, "the model", tb.rows(), []row{{"id": 4, "v": nil}})
		tb.verify(t)
		want := row{"format": "PARQUET", "files": 3, "deletes": 3}
		if s.version == 3 {
			want = row{"format": "PUFFIN", "files": 1, "deletes": 3}
		}
		sameRows(t, "delete files", s.engine(t, spark).sql(t,
			"SELECT file_format AS format, count(*) AS files, sum(record_count) AS deletes FROM %s.delete_files GROUP BY 1", tb.Name), []row{want})
	})
}

func TestTotals(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		tb := s.create(t, idAndValue("cases.totals"))
		for v := range 3 {
			tb.commit(t, row{"id": 1, "v": v})
		}
		checkTotals(t, tb)
		tb.verify(t)
	})
}

// checkTotals compares the latest snapshot's summary with what Spark adds up from the manifests, and with the model.
func checkTotals(t *testing.T, tb *table) {
	t.Helper()
	e := tb.server.engine(t, spark)
	summary := e.sql(t, `SELECT bigint(summary['total-records']) AS records, bigint(summary['total-position-deletes']) AS deletes,
		bigint(summary['total-data-files']) AS data_files, bigint(summary['total-delete-files']) AS delete_files,
		bigint(summary['total-files-size']) AS bytes
		FROM %[1]s.snapshots JOIN %[1]s.refs USING (snapshot_id) WHERE name = 'main'`, tb.Name)[0]
	// A deletion vector counts for its own bytes, since many share a file.
	equal(t, "the summary, against the manifests", summary, e.sql(t, `SELECT
		sum(if(content = 0, record_count, 0)) AS records, sum(if(content = 1, record_count, 0)) AS deletes,
		count_if(content = 0) AS data_files, count_if(content = 1) AS delete_files,
		sum(coalesce(content_size_in_bytes, file_size_in_bytes)) AS bytes FROM %s.files`, tb.Name)[0])
	equal(t, "records less deletes", integer(t, summary["records"])-integer(t, summary["deletes"]), len(tb.model))
	// Both engines may answer this from the metadata.
	for _, name := range []string{spark, duckdb} {
		equal(t, "count(*) in "+name, tb.server.engine(t, name).sql(t, "SELECT count(*) AS n FROM frazil.%s", tb.Name)[0]["n"], len(tb.model))
	}
}
