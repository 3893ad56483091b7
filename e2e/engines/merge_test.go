//go:build engines

package engines_test

import (
	"testing"

	"github.com/frazildb/frazil/api"
)

// The answers are those of Python's csv module.
func TestFlightsByVersionAndSummed(t *testing.T) {
	s := serve(t, 2)
	s.Run(loadFlights(t, "nyc.flights", 2)...)
	source := s.describe(t, "nyc.flights").TableDefinition
	source.Name, source.VersionColumn = "nyc.latest", "time_hour"
	s.create(t, source)
	source.Name, source.VersionColumn, source.Merge = "nyc.summed", "", "aggregate"
	source.Properties = map[string]string{"frazil.aggregate.distance": "sum"}
	s.create(t, source)
	for _, name := range []string{"nyc.latest", "nyc.summed"} {
		s.Run(loadFlights(t, name, 2)...)
	}
	e := s.engine(t, spark)
	const totals = "SELECT count(*) AS rows, sum(distance) AS distance FROM %s"
	sameRows(t, "by version", e.sql(t, totals, "nyc.latest"), []row{{"rows": flightKeys, "distance": 5485714}})
	sameRows(t, "UA 1545", e.sql(t, "SELECT time_hour FROM nyc.latest WHERE carrier = 'UA' AND flight = 1545"), []row{{"time_hour": "2013-12-15T10:00:00Z"}})
	sameRows(t, "summed", e.sql(t, totals, "nyc.summed"), []row{{"rows": flightKeys, "distance": 350217607}})
}

func TestSparkAltersStreamingTables(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		tb := s.create(t, api.TableDefinition{Name: "shop.stock", Indexes: []string{"name"}, PartitionBy: []string{"zone"}, Columns: columns(
			"id", "int", "name", "string", "spare", "string", "zone", "int", "price", "decimal(5,2)",
			"at", `{"type": "struct", "fields": [{"name": "x", "type": "float"}, {"name": "y", "type": "string"}]}`)})
		for id := 1; id <= 4; id++ {
			tb.commit(t, row{"id": id, "name": "a", "spare": "s", "zone": id % 2, "price": "1.50", "at": row{"x": 0.5, "y": "y"}})
		}
		e := s.engine(t, spark)
		for _, change := range []string{
			"ALTER COLUMN id TYPE bigint", "RENAME COLUMN id TO sku", "RENAME COLUMN name TO title", "DROP COLUMN spare", "ADD COLUMN spare int AFTER sku",
			"ALTER COLUMN zone TYPE bigint", "ALTER COLUMN price TYPE decimal(20,2)", "ALTER COLUMN at.x TYPE double", "RENAME COLUMN at.y TO z",
			"ADD COLUMN at.y date", "DROP PARTITION FIELD zone", "ADD PARTITION FIELD truncate(1, title)",
		} {
			e.sql(t, "ALTER TABLE shop.stock %s", change)
		}
		e.refused(t, "ALTER TABLE shop.stock DROP PARTITION FIELD id_bucket", "must keep bucket(4, sku)")
		tb.TableDefinition = s.describe(t, tb.Name).TableDefinition
		equal(t, "key and index", [][]string{tb.PrimaryKey, tb.Indexes}, [][]string{{"sku"}, {"title"}})
		for key, old := range tb.model {
			tb.model[key] = row{"sku": old["id"], "spare": nil, "title": "a", "zone": old["zone"], "price": "1.50", "at": row{"x": 0.5, "z": "y", "y": nil}}
		}
		tb.commit(t, row{"sku": 1, "title": "b", "spare": 7}, row{"sku": 2, "_op": "delete"}, row{"sku": 1 << 40, "title": "a", "zone": 1 << 40})
		tb.verify(t)
		s.eachEngine(t, func(t *testing.T, e *reader) {
			tb.check(t, e, &filter{Column: "sku", Type: "long", Op: "=", Value: 3}, []row{tb.model["3,"]})
		})
		_, err := s.client.Table(tb.Name).Compact(t.Context())
		must(t, err)
		tb.verify(t)
	})
}
