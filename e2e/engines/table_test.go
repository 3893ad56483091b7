//go:build engines

package engines_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/frazildb/frazil/api"
)

func levels(table string) []string { return strings.Split(table, ".") }

// columns makes columns from pairs of a name and a type, which is a primitive's name or a nested type's JSON.
func columns(pairs ...string) (all []api.Column) {
	for pair := range slices.Chunk(pairs, 2) {
		column := api.Column{Name: pair[0], Type: api.Primitive(pair[1])}
		if strings.HasPrefix(pair[1], "{") {
			column.Type = []byte(pair[1])
		}
		all = append(all, column)
	}
	return all
}

// A table is a streaming table, with a plain map of the rows that it should hold.
type table struct {
	api.TableDefinition
	server *server
	model  map[string]row
	twin   string // the name of Spark's copy, once there is one
}

// create makes a table in the server's format version. Unless the definition says otherwise, its key is "id".
func (s *server) create(t *testing.T, definition api.TableDefinition) *table {
	t.Helper()
	definition.FormatVersion = s.version
	if definition.PrimaryKey == nil && definition.Merge != "append" {
		definition.PrimaryKey = []string{"id"}
	}
	// Compaction would take away the deletes and small files that most tests are about.
	properties := map[string]string{"frazil.compaction.auto": "false"}
	maps.Copy(properties, definition.Properties)
	definition.Properties = properties
	_, err := s.client.CreateTable(t.Context(), definition)
	must(t, err)
	return &table{TableDefinition: definition, server: s, model: map[string]row{}}
}

// commit writes rows as JSON, and flushes them into a snapshot.
func (tb *table) commit(t *testing.T, rows ...row) {
	t.Helper()
	tb.server.request(t, tb.Name, "/rows", nil, []byte(spell(t, rows)))
	_, err := tb.server.client.Table(tb.Name).Flush(t.Context())
	must(t, err)
	for _, written := range rows {
		key := fmt.Sprint(len(tb.model))
		if tb.PrimaryKey != nil {
			key = ""
			for _, name := range tb.PrimaryKey {
				key += spell(t, written[name]) + ","
			}
		}
		if written["_op"] == "delete" {
			delete(tb.model, key)
			continue
		}
		tb.model[key] = row{}
		for _, column := range tb.Columns {
			tb.model[key][column.Name] = written[column.Name]
		}
	}
}

func (tb *table) rows() []row { return slices.Collect(maps.Values(tb.model)) }

// verify checks that each engine, but those left out, reads the model's rows.
func (tb *table) verify(t *testing.T, except ...string) {
	t.Helper()
	tb.server.eachEngine(t, func(t *testing.T, e *reader) {
		tb.check(t, e, nil, tb.rows())
	}, except...)
}
