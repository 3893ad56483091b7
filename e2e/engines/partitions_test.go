//go:build engines

package engines_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/frazildb/frazil/api"
)

// lacking names the engines that do not have a sample's type.
func (s sample) lacking() []string {
	if s.kind == "time" {
		return []string{spark}
	}
	return nil
}

// sparkColumn gives the column v as Iceberg's bucket function needs it. Spark shows a uuid as text, but its bytes are what is hashed.
func (s sample) sparkColumn() string {
	if s.kind == "uuid" {
		return "unhex(replace(v, '-', ''))"
	}
	return "v"
}

// checkPartitions compares the first partition value of each row's file with an expression that Spark computes from the row.
func checkPartitions(t *testing.T, tb *table, field, expression string) {
	t.Helper()
	rows := tb.server.engine(t, spark).sql(t, "SELECT v, _partition.%s AS ours, %s AS theirs FROM %s", field, expression, tb.Name)
	equal(t, "rows", len(rows), len(tb.model))
	for _, r := range rows {
		equal(t, fmt.Sprint("the partition of ", r["v"]), r["ours"], r["theirs"])
	}
}

func TestBucketHash(t *testing.T) {
	const buckets = 61 // many and prime, so that a wrong hash seldom gives the right bucket
	eachVersion(t, func(t *testing.T, s *server) {
		for _, sample := range primitives() {
			if slices.Contains([]string{"boolean", "float", "double"}, sample.kind) {
				continue // Iceberg does not hash these
			}
			t.Run(sample.name, func(t *testing.T) {
				tb := s.create(t, api.TableDefinition{Name: "keys.of_" + sample.name, Columns: columns("v", sample.kind, "round", "int"),
					PrimaryKey: []string{"v"}, Buckets: buckets})
				keys := parse[any](t, sample.values)
				for round := range 2 {
					var rows []row
					for _, key := range keys {
						rows = append(rows, row{"v": key, "round": round})
					}
					tb.commit(t, rows...)
				}
				if sample.lacking() == nil {
					checkPartitions(t, tb, "v_bucket", fmt.Sprintf("system.bucket(%d, %s)", buckets, sample.sparkColumn()))
				}
				s.eachEngine(t, func(t *testing.T, e *reader) {
					for _, key := range keys {
						tb.check(t, e, &filter{"v", sample.kind, "=", key}, []row{{"v": key, "round": 1}})
					}
				}, sample.lacking()...)
			})
		}
	})
}

func TestPartitionTransforms(t *testing.T) {
	dates := []string{"date", "timestamp", "timestamptz"}
	transforms := []struct {
		name, partition, field, spark string
		samples                       []string // nil for all
	}{
		{"identity", "v", "v", "v", nil},
		{"year", "year(v)", "v_year", "system.years(v)", dates},
		{"month", "month(v)", "v_month", "system.months(v)", dates},
		{"day", "day(v)", "v_day", "system.days(v)", dates},
		{"hour", "hour(v)", "v_hour", "system.hours(v)", dates[1:]},
		{"truncate", "truncate(2, v)", "v_trunc", "system.truncate(2, v)", []string{"string", "binary"}},
		{"truncate", "truncate(10, v)", "v_trunc", "system.truncate(10, v)", []string{"int", "long", "decimal5", "decimal38"}},
		{"bucket", "bucket(7, v)", "v_bucket", "system.bucket(7, v)", []string{"decimal5", "string"}},
	}
	eachVersion(t, func(t *testing.T, s *server) {
		for _, transform := range transforms {
			for _, sample := range primitives() {
				if transform.samples != nil && !slices.Contains(transform.samples, sample.name) {
					continue
				}
				name := transform.name + "_" + sample.name
				if name == "identity_fixed" {
					continue // the server refuses it, because no encoding of its values suits every engine
				}
				t.Run(name, func(t *testing.T) {
					tb := s.create(t, api.TableDefinition{Name: "parts." + name, Columns: columns("id", "long", "v", sample.kind),
						PartitionBy: []string{transform.partition}, Buckets: 1})
					rows := rotate(t, tb, append(parse[any](t, sample.values), nil))
					if sample.lacking() == nil {
						checkPartitions(t, tb, transform.field, transform.spark)
					}
					s.eachEngine(t, func(t *testing.T, e *reader) { checkFilters(t, e, tb, sample, rows) }, sample.lacking()...)
				})
			}
		}
	})
}

// With all of a type's values in one file, only the column's bounds can lose a row.
func TestColumnBounds(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		for _, sample := range primitives() {
			t.Run(sample.name, func(t *testing.T) {
				tb := s.create(t, api.TableDefinition{Name: "bounds.of_" + sample.name, Columns: columns("id", "long", "v", sample.kind), Buckets: 1})
				rows := rotate(t, tb, append(parse[any](t, sample.values), nil))
				s.eachEngine(t, func(t *testing.T, e *reader) {
					for _, r := range rows[:len(rows)-1] {
						tb.check(t, e, &filter{"v", sample.kind, "=", r["v"]}, []row{r})
					}
				}, sample.lacking()...)
			})
		}
	})
}

// rotate writes a row for each value, and then moves each row to another value, so that every partition has a delete.
// It gives the rows in the order of the values.
func rotate(t *testing.T, tb *table, values []any) (rows []row) {
	t.Helper()
	for shift := range 2 {
		rows = nil
		for i, value := range values {
			rows = append(rows, row{"id": (i + shift) % len(values), "v": value})
		}
		tb.commit(t, rows...)
	}
	tb.server.mustHaveDeletes(t, tb.Name)
	return rows
}

// checkFilters cuts rows, which ascend by v and end with a null, around the second.
func checkFilters(t *testing.T, e *reader, tb *table, sample sample, rows []row) {
	t.Helper()
	last := len(rows) - 1
	tb.check(t, e, nil, rows)
	for op, want := range map[string][]row{"=": rows[1:2], "<=": rows[:2], ">": rows[2:last], "IS NULL": rows[last:]} {
		tb.check(t, e, &filter{"v", sample.kind, op, rows[1]["v"]}, want)
	}
}
