package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/server"
	"github.com/frazildb/frazil/internal/testkit"
)

func TestBadDefinitions(t *testing.T) {
	s := testkit.Start(t, func(c *server.Config) { c.Limits.Columns, c.Limits.Nesting = 6, 3 })
	const id = `{"name": "id", "type": "long"}`
	table := func(columns, more string) string {
		return fmt.Sprintf(`{"name": "a.t", "columns": [%s], "primary_key": ["id"] %s}`, columns, more)
	}
	column := func(typ string) string { return table(id+`, {"name": "c", "type": `+typ+`}`, "") }
	list := func(element string) string { return `{"type": "list", "element": ` + element + `}` }
	for body, message := range map[string]string{
		table(id+`, {"name": "c", "type": "fixed[2]"}`, `, "partition_by": ["c"]`):                                                            "engines disagree",
		table(id+`, {"name": "c", "type": "decimal(2,0)"}`, `, "partition_by": ["truncate(1000, c)"]`):                                        "smaller width",
		table(id+`, {"name": "a.b", "type": "int"}, {"name": "a", "type": {"type": "struct", "fields": [{"name": "b", "type": "int"}]}}`, ""): "a dot in its name",
		`{"name": "t"}`:   "no namespace",
		`{"name": "a.t"}`: "needs a column",
		`{"name": "a.t", "columns": [` + id + `]}`:                     "needs a primary key",
		"{\n\"name\": 7}":                                              "line 2",
		table(id, `, "primarykey": []`):                                `unknown field "primarykey"`,
		table(`{"name": "x", "type": "long"}`, ""):                     "no such column",
		table(`{"name": "id", "type": "float"}`, ""):                   "cannot be a float",
		table(`{"name": "id", "type": "boolean"}`, ""):                 "cannot be the bucket key",
		table(id+`, {"name": "ID", "type": "long"}`, ""):               "twice",
		table(id+`, {"name": "_op", "type": "long"}`, ""):              "reserved",
		table(id+`, {"name": "c"}`, ""):                                "missing or unknown",
		column(`"varchar"`):                                            "missing or unknown",
		column(`"timestamp_ns"`):                                       "format version 2",
		column(`"decimal(5,7)"`):                                       "decimal",
		column(`{"type": "struct", "fields": []}`):                     "a struct a field",
		column(list(list(list(`"int"`)))):                              "--max-nesting",
		table(id, `, "merge": "append"`):                               "no primary key",
		table(id, `, "merge": "sum"`):                                  "one of [upsert partial aggregate first append]",
		table(id, `, "buckets": -1`):                                   "1 to 1024",
		table(id, `, "bucket_key": "c"`):                               "one of the primary key's",
		table(id, `, "format_version": 1`):                             "2 or 3",
		table(id, `, "partition_by": ["c"]`):                           `no column "c"`,
		table(id, `, "partition_by": ["day(id)"]`):                     "day",
		table(id, `, "partition_by": ["week(id)"]`):                    "year(c)",
		table(id, `, "partition_by": ["bucket(0, id)"]`):               "year(c)",
		table(id, `, "partition_by": ["id", "id"]`):                    "id",
		table(id, `, "properties": {"frazil.comit": "1s"}`):            "no such property",
		table(id, `, "properties": {"frazil.commit-interval": "1"}`):   "such as 1s",
		table(id, `, "buckets": 2, "partition_by": ["bucket(8, id)"]`): "set buckets",
		table(id+`, {"name": "a", "type": `+list(list(`"int"`))+`}, {"name": "b", "type": `+list(list(`"int"`))+`}`, ""): "--max-columns",
	} {
		s.Do("POST", "/api/v1/tables", body).Refused(t, 400, message)
	}
	require.JSONEq(t, `{"namespaces": [], "next-page-token": null}`, s.Do("GET", "/v1/namespaces", "").Body)
}

func TestDescriptionCreatesTheSameTable(t *testing.T) {
	s := testkit.Start(t)
	first := s.Create(`{"name": "a.first", "format_version": 3, "buckets": 2, "primary_key": ["on", "k, \"2\""],
		"partition_by": ["1st-zone", "days(at)", "truncate(2, ` + "`k, \\\"2\\\"`" + `)", "bucket(3, s.x)"],
		"columns": [{"name": "on", "type": "boolean"}, {"name": "k, \"2\"", "type": "string"}, {"name": "1st-zone", "type": "uuid", "doc": "odd"},
			{"name": "at", "type": "timestamptz", "required": true}, {"name": "s", "type": {"type": "struct", "fields": [{"name": "x", "type": "int"}]}}]}`).Info()
	require.Equal(t, []string{"1st-zone", "day(at)", `truncate(2, "k, ""2""")`, "bucket(3, s.x)"}, first.PartitionBy)
	require.Equal(t, `k, "2"`, first.BucketKey)
	require.Len(t, first.Warnings, 2)

	first.Name = "a.second"
	second, err := s.Client.CreateTable(t.Context(), first.TableDefinition)
	require.NoError(t, err)
	require.Equal(t, first.TableDefinition, second.TableDefinition)
	_, err = s.Client.CreateTable(t.Context(), first.TableDefinition)
	require.ErrorContains(t, err, "already exists")

	table := s.Table("a.second")
	table.Commit(`{"on": true, "k, \"2\"": "héllo", "at": "1969-12-31T23:59:59Z", "1st-zone": "f79c3e09-677c-4bbd-a479-3f349cb785e7"}`)
	var listed struct{ Partitions []api.Partition }
	s.Do("GET", table.Path+"/partitions", "").Decode(t, &listed)
	require.Len(t, listed.Partitions, 1)
	require.Subset(t, listed.Partitions[0].Partition, map[string]string{
		"1st-zone": "f79c3e09-677c-4bbd-a479-3f349cb785e7", "at_day": "1969-12-31", `k, "2"_trunc`: "hé", "s.x_bucket": "null",
	})
	s.Restart("hot")
	table.Sound(1)
}

func TestNamesStayText(t *testing.T) {
	s := testkit.Start(t)
	for _, name := range []string{`"..".".."`, `a/b.c%2Fd`, `my ns.a+b`, `a.b."c.d"`, `é.<b>?#`} {
		table := pairs(s, name)
		table.Commit(ids(1, 2, 0))
		require.Equal(t, name, table.Info().Name)
		require.Len(t, table.Rows(), 2)
		require.Regexp(t, `^/[\w-]+/[\w-]+$`, strings.TrimPrefix(table.Info().Location, s.Tables.Lake.Store.Root()))
	}
	for _, path := range []string{"my+ns", "my%20ns"} {
		s.Do("GET", "/v1/namespaces/"+path, "").Want(t, 200)
	}
	tables, err := s.Client.Tables(t.Context())
	require.NoError(t, err)
	require.Len(t, tables, 5)
}

func TestDrop(t *testing.T) {
	s := testkit.Start(t)
	for _, purge := range []bool{false, true} {
		table := pairs(s, "a.t")
		require.Empty(t, table.Events(client.Earliest))
		table.Put(ids(1, 3, 0))
		folder := strings.TrimPrefix(table.Info().Location, "file://")
		for _, err := range table.Changes(t.Context(), client.ChangeOptions{Follow: true}) {
			if err != nil {
				require.True(t, client.IsNotFound(err), err)
			} else if _, err := s.Tables.Catalog.Record([]string{"a", "t"}); err == nil {
				require.NoError(t, table.Drop(t.Context(), purge))
			}
		}
		if purge {
			require.NoDirExists(t, folder)
		} else {
			require.DirExists(t, folder+"/data")
		}
		table.Post("", ids(1, 1, 0)).Refused(t, http.StatusNotFound, "does not exist")
		require.Zero(t, s.Tables.Writes.Used())
	}
}

func TestSkewIsReported(t *testing.T) {
	s := testkit.Start(t)
	for key, warnings := range map[string]int{`"v", "id"`: 1, `"id", "v"`: 0} {
		table := s.Create(fmt.Sprintf(`{"name": "a.t%d", "primary_key": [%s], "columns": [{"name": "id", "type": "long"}, {"name": "v", "type": "long"}]}`, warnings, key))
		table.Commit(ids(1, 2000, 7))
		require.Len(t, table.Info().Warnings, warnings)
		var listed struct{ Buckets []api.Bucket }
		s.Do("GET", table.Path+"/buckets", "").Decode(t, &listed)
		require.EqualValues(t, 2000, listed.Buckets[0].Rows+listed.Buckets[1].Rows+listed.Buckets[2].Rows+listed.Buckets[3].Rows)
	}
}

// Every type goes in as JSON, and comes out the same from memory, the log, Parquet and Pebble. All that can, partition.
func TestEveryType(t *testing.T) {
	types := [][3]string{
		{`"boolean"`, `true`, `false`}, {`"int"`, `-2147483648`, `2147483647`}, {`"long"`, `-9223372036854775808`, `9007199254740993`},
		{`"float"`, `"NaN"`, `0.1`}, {`"double"`, `"-Infinity"`, `-0.0`},
		{`"decimal(9,2)"`, `"-1.28"`, `"9999999.99"`}, {`"decimal(9,2)"`, `"0.00"`, `"-0.01"`}, {`"decimal(18,0)"`, `"-999999999999999999"`, `"128"`},
		{`"decimal(38,10)"`, `"-9999999999999999999999999999.9999999999"`, `"0.0000000001"`},
		{`"date"`, `"0001-01-01"`, `"9999-12-31"`}, {`"time"`, `"00:00:00"`, `"23:59:59.999999"`},
		{`"timestamp"`, `"1969-12-31T23:59:59.999999"`, `"9999-12-31T23:59:59"`}, {`"timestamptz"`, `"0001-01-01T00:00:00Z"`, `"2026-03-31T14:30:00.5Z"`},
		{`"string"`, `""`, `"\u0000é\"<\n𝄞"`}, {`"uuid"`, `"00000000-0000-0000-0000-000000000000"`, `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`},
		{`"fixed[3]"`, `"AAAA"`, `"////"`}, {`"binary"`, `""`, `"AP8="`},
		{`{"type": "struct", "fields": [{"name": "a", "type": "int", "required": true}, {"name": "b", "type": {"type": "list", "element": "string"}}]}`, `{"a":1,"b":null}`, `{"a":2,"b":["",null]}`},
		{`{"type": "list", "element": {"type": "list", "element": "boolean", "element-required": true}}`, `[]`, `[[true,false],null,[]]`},
		{`{"type": "map", "key": "int", "value": {"type": "struct", "fields": [{"name": "d", "type": "decimal(20,1)"}]}}`, `{}`, `{"-1":null,"2":{"d":"1.5"}}`},
		{`{"type": "map", "key": {"type": "list", "element": "int"}, "value": "uuid"}`, `[]`, `[{"key":[1],"value":null}]`},
	}
	columns, rows := `{"name": "id", "type": "int"}`, []string{`{"id":0`, `{"id":1`, `{"id":2`}
	var partitionBy []string
	for i, c := range types {
		name := fmt.Sprintf(`"c%d"`, i)
		columns += `, {"name": ` + name + `, "type": ` + c[0] + `}`
		for n, value := range []string{"null", c[1], c[2]} {
			rows[n] += "," + name + ":" + value
		}
		if c[0][0] == '"' && c[0] != `"fixed[3]"` {
			partitionBy = append(partitionBy, name)
		}
	}
	for n := range rows {
		rows[n] += "}"
	}
	eachVersion(t, func(t *testing.T, version string) {
		s := testkit.Start(t)
		for n, partitions := range []string{"", strings.Join(partitionBy, ",")} {
			table := s.Create(fmt.Sprintf(`{"name": "a.t%d", "buckets": 1, "primary_key": ["id"], "columns": [%s], "partition_by": [%s], %s}`, n, columns, partitions, version))
			table.Commit(strings.Join(rows, "\n"))
			for _, remove := range [][]string{nil, {"hot"}} {
				table.Commit(`{"id":0,"_op":"delete"} {"id":1,"_op":"delete"} {"id":2,"_op":"delete"}` + strings.Join(rows, "\n"))
				s.Restart(remove...)
				found, err := table.Lookup(t.Context(), []any{0}, []any{1}, []any{2})
				require.NoError(t, err)
				require.Equal(t, rows, texts(found))
			}
			for _, from := range []string{client.Earliest, client.Snapshot} {
				var afters []json.RawMessage
				for _, e := range table.Events(from)[:3] {
					afters = append(afters, e.After)
				}
				require.ElementsMatch(t, rows, texts(afters))
			}
			table.Sound(3)
		}
	})
}

func texts(values []json.RawMessage) (all []string) {
	for _, v := range values {
		all = append(all, string(v))
	}
	return all
}
