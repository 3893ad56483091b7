//go:build engines

package engines_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/frazildb/frazil/client"
)

// refused checks that a statement fails with a message that has each of some phrases.
func (r *reader) refused(t *testing.T, statement string, phrases ...string) {
	t.Helper()
	err := r.try(t, nil, "sql", statement)
	if err == nil {
		t.Fatalf("%s succeeded", statement)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: the error lacks %q: %v", statement, phrase, err)
		}
	}
}

func TestSparkWritesPlainTables(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		e, properties := s.engine(t, spark), fmt.Sprintf("TBLPROPERTIES ('format-version' = '%d')", s.version)
		e.sql(t, "CREATE NAMESPACE shop")
		sameRows(t, "namespaces", e.sql(t, "SHOW NAMESPACES"), []row{{"namespace": "shop"}})
		e.sql(t, "CREATE TABLE shop.plain (id bigint, name string) USING iceberg PARTITIONED BY (bucket(2, id)) %s", properties)
		e.sql(t, "INSERT INTO shop.plain VALUES (1, 'a'), (2, 'b'), (3, 'c')")
		e.sql(t, "DELETE FROM shop.plain WHERE id = 3")
		e.sql(t, "ALTER TABLE shop.plain ADD COLUMN n int")
		e.sql(t, "INSERT INTO shop.plain VALUES (4, 'd', 9)")
		e.sql(t, "CREATE TABLE shop.copy USING iceberg %s AS SELECT id, upper(name) AS name FROM shop.plain WHERE id > 1", properties)
		s.eachEngine(t, func(t *testing.T, e *reader) {
			sameRows(t, "the table", e.scan(t, "shop.plain", nil),
				[]row{{"id": 1, "name": "a", "n": nil}, {"id": 2, "name": "b", "n": nil}, {"id": 4, "name": "d", "n": 9}})
			sameRows(t, "its copy", e.scan(t, "shop.copy", nil), []row{{"id": 2, "name": "B"}, {"id": 4, "name": "D"}})
		})
		equal(t, "format version", e.sql(t, "SHOW TBLPROPERTIES shop.copy ('format-version')")[0]["value"], fmt.Sprint(s.version))

		e.sql(t, "DROP TABLE shop.plain")
		sameRows(t, "tables", e.sql(t, "SHOW TABLES IN shop"), []row{{"namespace": "shop", "tableName": "copy", "isTemporary": false}})
		e.refused(t, "SELECT * FROM shop.plain", "TABLE_OR_VIEW_NOT_FOUND")
		e.refused(t, "DROP NAMESPACE shop", "not empty")
		e.sql(t, "DROP TABLE shop.copy PURGE")
		e.sql(t, "DROP NAMESPACE shop")
		sameRows(t, "namespaces", e.sql(t, "SHOW NAMESPACES"), nil)
	})
}

func TestSparkManagesStreamingTables(t *testing.T) {
	eachVersion(t, func(t *testing.T, s *server) {
		e := s.engine(t, spark)
		e.sql(t, "CREATE NAMESPACE shop")
		e.sql(t, `CREATE TABLE shop.users (id bigint, name string) USING iceberg
			TBLPROPERTIES ('frazil.primary-key' = 'id', 'format-version' = '%d')`, s.version)
		tb := &table{TableDefinition: s.describe(t, "shop.users").TableDefinition, server: s, model: map[string]row{}}
		equal(t, "key and version", []any{tb.PrimaryKey, tb.FormatVersion}, []any{[]string{"id"}, s.version})
		tb.commit(t, row{"id": 1, "name": "a"}, row{"id": 2, "name": "b"})
		tb.commit(t, row{"id": 1, "name": "c"})

		for _, statement := range []string{
			"INSERT INTO shop.users VALUES (3, 'x')", "DELETE FROM shop.users WHERE id = 2", "ALTER TABLE shop.users ADD COLUMN n int",
		} {
			e.refused(t, statement, "BadRequestException", "streaming table")
		}
		e.refused(t, "INSERT INTO shop.users VALUES (3, 'x')", "/api/v1/tables/shop.users/rows")
		e.refused(t, "ALTER TABLE shop.users SET TBLPROPERTIES ('frazil.primary-key' = 'name')", "frazil.primary-key")

		e.sql(t, "ALTER TABLE shop.users SET TBLPROPERTIES ('frazil.snapshots.keep' = '2', 'frazil.history.keep' = '0', 'team' = 'growth')")
		e.sql(t, "ALTER TABLE shop.users CREATE TAG earlier")
		tagged := tb.rows()
		for i := range 5 {
			tb.commit(t, row{"id": 2, "name": fmt.Sprint("name ", i)})
		}
		equal(t, "the property", s.describe(t, tb.Name).Properties["team"], "growth")
		equal(t, "snapshots: the kept and the tagged", e.sql(t, "SELECT count(*) AS n FROM shop.users.snapshots")[0]["n"], 3)
		sameRows(t, "the tag", e.sql(t, "SELECT * FROM shop.users VERSION AS OF 'earlier'"), tagged)
		tb.verify(t)

		e.sql(t, "DROP TABLE shop.users")
		if _, err := s.client.Table(tb.Name).Describe(t.Context()); !client.IsNotFound(err) {
			t.Errorf("describing the dropped table: %v", err)
		}
	})
}

// PyIceberg writes only format version 2.
func TestPyIcebergWritesPlainTables(t *testing.T) {
	s := serve(t, 2)
	e, rows := s.engine(t, pyiceberg), []row{{"id": 1, "name": "a"}, {"id": 2, "name": nil}, {"id": 3, "name": "c"}}
	e.call(t, nil, "create", levels("lab.plain"), rows)
	e.call(t, nil, "append", levels("lab.plain"), rows[:2])
	e.call(t, nil, "append", levels("lab.plain"), rows[2:])
	s.eachEngine(t, func(t *testing.T, e *reader) { sameRows(t, "the table", e.scan(t, "lab.plain", nil), rows) })
}
