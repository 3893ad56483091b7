package server_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/testkit"
)

const (
	asDebezium     = "?format=debezium"
	toShop         = "/api/v1/namespaces/shop/debezium"
	unchangedValue = `"__debezium_unavailable_value"`
)

// captured writes an event of a table of the schema public. Its row is the old one of a delete, and else the new one.
func captured(table, op, row string) string {
	before, after := "null", row
	if op == "d" {
		before, after = row, "null"
	}
	return fmt.Sprintf(`{"before": %s, "after": %s, "source": {"schema": "public", "table": %q, "ts_ms": 5}, "op": %q, "ts_ms": 5}`+"\n", before, after, table, op)
}

// described gives an event the schema of the column id and of some more.
func described(event string, fields ...string) string {
	fields = append([]string{`{"field": "id", "type": "int64"}`}, fields...)
	return fmt.Sprintf(`{"schema": {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [%s]}]}, "payload": %s}`+"\n",
		strings.Join(fields, ","), strings.TrimSpace(event))
}

// mirror creates shop.t with the key id, and the column v of a type.
func mirror(t *testing.T, typ string, more ...string) *testkit.Table {
	return testkit.Start(t).Create(fmt.Sprintf(`{"name": "shop.t", "primary_key": ["id"],
		"columns": [{"name": "id", "type": "long"}, {"name": "v", "type": %q} %s]}`, typ, strings.Join(append([]string{""}, more...), ",")))
}

func requireMirrored(t *testing.T, table *testkit.Table, rows ...string) {
	t.Helper()
	_, err := table.Flush(t.Context())
	require.NoError(t, err)
	var got []string
	for _, event := range table.Events("snapshot") {
		got = append(got, string(event.After))
	}
	require.ElementsMatch(t, rows, got)
	table.Sound(len(rows))
}

func TestDebeziumEventsApplyInOrder(t *testing.T) {
	table := mirror(t, "long")
	table.Post(asDebezium, captured("t", "c", `{"id": 1, "v": 5}`)+captured("t", "d", `{"id": 1}`)+"null\n"+captured("t", "c", `{"id": 1, "v": 6}`)).Want(t, 200)
	requireMirrored(t, table, `{"id":1,"v":6}`)
	table.Post("?time_unit=us", `{"id": 2}`).Refused(t, 400, "needs format=debezium")
	table.Post("?format=csv", `{"id": 2}`).Refused(t, 400, "Content-Type")
	table.Post(asDebezium, "id\n2", "Content-Type", "text/csv").Refused(t, 415, "JSON")
}

func TestDebeziumVariableScaleDecimals(t *testing.T) {
	table := mirror(t, "decimal(12,3)")
	table.Post(asDebezium, captured("t", "c", `{"id": 1, "v": {"scale": 0, "value": "Bw=="}}`)+captured("t", "c", `{"id": 2, "v": {"scale": 3, "value": "fQ=="}}`)).Want(t, 200)
	requireMirrored(t, table, `{"id":1,"v":"7.000"}`, `{"id":2,"v":"0.125"}`)
}

func TestDebeziumUnchangedLargeValuesSurvive(t *testing.T) {
	table := mirror(t, "long", `{"name": "text", "type": "string", "required": true}`)
	var text string
	for len(text) < 20_000 {
		text += rand.Text()
	}
	row := func(id, v int, text string) string { return fmt.Sprintf(`{"id":%d,"v":%d,"text":%s}`, id, v, text) }
	text = `"` + text + `"`
	table.Post(asDebezium, captured("t", "c", row(1, 1, text))+captured("t", "u", row(1, 2, unchangedValue))).Want(t, 200)
	requireMirrored(t, table, row(1, 2, text))
	table.Post(asDebezium, captured("t", "u", row(1, 3, unchangedValue))).Want(t, 200)
	// Neither the half of a key change nor an update of a row that never arrived has a value to keep.
	table.Post(asDebezium, captured("t", "d", row(1, 0, `""`))+captured("t", "c", row(2, 3, unchangedValue))).Refused(t, 400, "REPLICA IDENTITY FULL")
	table.Post(asDebezium, captured("t", "u", row(3, 1, unchangedValue))).Want(t, 422)
	requireMirrored(t, table, row(1, 3, text))
}

func TestDebeziumTruncate(t *testing.T) {
	table := mirror(t, "long")
	table.Post(asDebezium, captured("t", "r", `{"id": 1}`)).Want(t, 200)
	requireMirrored(t, table, `{"id":1,"v":null}`)
	events := captured("t", "c", `{"id": 2}`) + captured("t", "t", "null") + captured("t", "c", `{"id": 3}`)
	table.Post(asDebezium, events, "Idempotency-Key", "k").Want(t, 200)
	requireMirrored(t, table, `{"id":3,"v":null}`)
	table.Put(`{"id": 4}`)
	table.Post(asDebezium+"&time_unit=ms", events, "Idempotency-Key", "k").Refused(t, 422, "other parameters")
	table.Post(asDebezium, events, "Idempotency-Key", "k").Want(t, 200)
	requireMirrored(t, table, `{"id":3,"v":null}`, `{"id":4,"v":null}`)
}

func TestDebeziumInfiniteTimes(t *testing.T) {
	table := mirror(t, "timestamp")
	const micros = `{"field": "v", "type": "int64", "name": "io.debezium.time.MicroTimestamp"}`
	table.Post(asDebezium, described(captured("t", "c", `{"id": 1, "v": -9223372036832400000}`), micros)+
		described(captured("t", "c", `{"id": 2, "v": 1774967400000000}`), micros)).Want(t, 200)
	requireMirrored(t, table, `{"id":1,"v":"0001-01-01T00:00:00"}`, `{"id":2,"v":"2026-03-31T14:30:00"}`)
}

func TestDebeziumEventsAreRouted(t *testing.T) {
	s := testkit.Start(t)
	a, b := pairs(s, "shop.a"), pairs(s, "shop.b")
	good := captured("a", "c", `{"id": 1, "v": 1}`) + `{"ts_ms": 1}` + "\n" + captured("b", "c", "{\n\"id\": 1, \"v\": 2}")
	require.Equal(t, 5, s.Do("POST", toShop, good+captured("b", "c", `{"id": "x"}`)).Refused(t, 400, "table shop.b").Line)
	s.Do("POST", toShop, good+captured("c", "c", `{"id": 1}`)).Refused(t, 404, "shop.c")
	s.Do("POST", toShop, good+`{"op": "c", "after": {"id": 1}}`).Refused(t, 400, `no "source"`)
	other := strings.Replace(captured("a", "c", `{"id": 2, "v": 2}`), "public", "audit", 1)
	s.Do("POST", toShop, good+other).Refused(t, 400, "public.a and audit.a would share a table")
	requireMirrored(t, a)

	var result api.RoutedResult
	s.Do("POST", toShop, good, "Idempotency-Key", "k").Want(t, 200).Decode(t, &result)
	require.Equal(t, 2, result.Rows)
	require.Equal(t, 1, result.Tables["shop.b"].Rows)
	b.Put(`{"id": 1, "v": 9}`)
	s.Do("POST", toShop, good, "Idempotency-Key", "k").Want(t, 200)
	requireMirrored(t, a, `{"id":1,"v":1}`)
	requireMirrored(t, b, `{"id":1,"v":9}`)

	audit := pairs(s, "shop.audit_a")
	s.Do("POST", toShop+"?table={schema}_{table}", other).Want(t, 200)
	requireMirrored(t, audit, `{"id":2,"v":2}`)
	require.JSONEq(t, `{"rows": 0, "tables": {}}`, s.Do("POST", toShop, `{"ts_ms": 1}`).Want(t, 200).Body)
}

func TestDebeziumCreatesTables(t *testing.T) {
	s := testkit.Start(t)
	event := func(table string) string {
		return described(captured(table, "r", `{"id": 1, "day": 1}`), `{"field": "day", "type": "int32", "name": "io.debezium.time.Date"}`)
	}
	keyed := fmt.Sprintf(`{"key": {"day": 1}, "value": %s} {"key": null, "value": %s}`, event("keyed"), event("keyless"))
	s.Do("POST", toShop+"?create=true", keyed+event("a")).Refused(t, 400, "pass key=")
	s.Do("POST", toShop+"?create=true&key=id", event("a")+captured("b", "r", `{"id": 1}`)).Refused(t, 400, "schemas.enable")
	require.NotContains(t, s.Do("GET", "/api/v1/tables", "").Body, "shop")

	s.Do("POST", toShop+"?create=true", keyed).Want(t, 200)
	s.Do("POST", toShop+"?create=true&key=b:day,id&key=id", event("a")+event("b")+keyed).Want(t, 200)
	s.Table("shop.c").Post(asDebezium+"&create=true&key=id", described(captured("any", "t", "null"))+event("any")).Want(t, 200)
	for name, key := range map[string]string{"keyed": "day", "keyless": "", "a": "id", "b": "day,id", "c": "id"} {
		require.Equal(t, key, strings.Join(s.Table("shop."+name).Info().PrimaryKey, ","), name)
	}
	requireMirrored(t, s.Table("shop.b"), `{"id":1,"day":"1970-01-02"}`)
}

func TestDebeziumEvolvesTablesOrNone(t *testing.T) {
	s := testkit.Start(t)
	a, b := pairs(s, "shop.a"), pairs(s, "shop.b")
	wider := described(captured("a", "c", `{"id": 1, "w": 1}`), `{"field": "w", "type": "int32", "name": "io.debezium.time.Date"}`)
	bare := captured("b", "c", `{"id": 1, "w": 1}`)
	s.Do("POST", toShop+"?evolve=true", wider+bare).Refused(t, 400, "schemas.enable")
	require.Len(t, a.Info().Columns, 2)

	var result api.RoutedResult
	s.Do("POST", toShop+"?evolve=true&on_error=skip", wider+bare+captured("b", "c", `{"id": 2}`)).Want(t, 200).Decode(t, &result)
	requireMirrored(t, a, `{"id":1,"v":null,"w":"1970-01-02"}`)
	requireMirrored(t, b, `{"id":2,"v":null}`)
	require.Len(t, result.Tables["shop.b"].Rejected, 1)
	require.Equal(t, 2, result.Tables["shop.b"].Rejected[0].Line)
}

func TestDebeziumDeletesCarryNoVersion(t *testing.T) {
	table := pairs(testkit.Start(t), "shop.t", `"version_column": "v"`)
	table.Post(asDebezium, captured("t", "c", `{"id": 1, "v": 5}`)+captured("t", "d", `{"id": 1, "v": 0}`)).Want(t, 200)
	require.Len(t, table.Events("earliest"), 2)
	requireMirrored(t, table)
}

func TestDebeziumNeedsGrantsOnEveryTable(t *testing.T) {
	g := guard(t)
	a := pairs(g.Server, "shop.a")
	pairs(g.Server, "shop.b")
	ann := g.principal("ann", onTable("write", "shop.a"), onTable("read", "shop.b"), onTable("write", "shop.new"))
	allowed := captured("a", "c", `{"id": 1}`)
	g.as(ann, "POST", toShop, allowed+captured("b", "t", "null")).Refused(t, 403, "write on the table shop.b")
	g.as(ann, "POST", toShop+"?create=true&key=id", allowed+described(captured("new", "c", `{"id": 1}`))).Refused(t, 403, "write on the namespace shop")
	require.Empty(t, a.Events("earliest"))
	g.as(ann, "POST", toShop+"?create=true&key=id", allowed).Want(t, 200)
}
