//go:build engines

package engines_test

import (
	"strings"
	"testing"

	"github.com/frazildb/frazil/api"
)

// A sample is a type with some values, as a run of JSON. A primitive's values ascend, and its second is awkward:
// negative, before 1970, or beyond ASCII.
type sample struct{ name, kind, values string }

func primitives() []sample {
	long := strings.Repeat("é", 40) // longer than the bounds in a manifest
	return []sample{
		{"boolean", "boolean", `false true`},
		{"int", "int", `-2147483640 -1 0 34 2147483647`},
		{"long", "long", `-9223372036854775800 -1 0 9007199254740993 9223372036854775807`},
		{"float", "float", `-3.4028234663852886e+38 -1.5 0.25 16777216.0`},
		{"double", "double", `-1.7976931348623157e+308 -0.1 5e-324 2.0`},
		{"decimal5", "decimal(5,2)", `"-327.68" "-1.28" "-0.01" "0.00" "1.28" "999.99"`},
		{"decimal9", "decimal(9,0)", `"-999999990" "-128" "0" "999999999"`},
		{"decimal18", "decimal(18,6)", `"-999999999999.999990" "-0.032768" "0.000000" "999999999999.999999"`},
		{"decimal38", "decimal(38,10)", `"-9999999999999999999999999999.9999999990" "-0.0000000128" "922337203.6854775808"
			"9999999999999999999999999999.9999999999"`},
		{"date", "date", `"1582-10-10" "1969-12-31" "1970-01-01" "2024-02-29" "9999-12-31"`},
		{"time", "time", `"00:00:00" "00:00:00.000001" "14:30:00.25" "23:59:59.999999"`},
		{"timestamp", "timestamp", `"1900-01-01T00:00:00" "1969-12-31T23:59:59.999999" "1970-01-01T00:00:00" "2026-03-31T14:30:00.25"
			"9999-12-31T23:59:59.999999"`},
		{"timestamptz", "timestamptz", `"1900-01-01T00:00:00Z" "1969-12-31T23:59:59.999999Z" "1970-01-01T00:00:00Z"
			"2026-03-31T14:30:00.25Z" "9999-12-31T23:59:59.999999Z"`},
		{"string", "string", `"" "a/ü b=%'+" "null" "` + long + `" "😀😀😀 ice"`},
		{"uuid", "uuid", `"00000000-0000-0000-0000-000000000000" "123e4567-e89b-12d3-a456-426614174000"
			"f79c3e09-677c-4bbd-a479-3f349cb785e7"`},
		{"binary", "binary", `"" "AP8A" "gA==" "` + strings.Repeat("/", 32) + `"`},
		{"fixed", "fixed[3]", `"AAAA" "AP8A" "gAAB" "////"`},
	}
}

const point = `{"type": "struct", "fields": [{"name": "x", "type": "int", "required": true}, {"name": "s", "type": "string"}]}`

// ofStructs are apart from the other nested types because PyIceberg misreads them.
func ofStructs() []sample {
	return []sample{
		{"points", `{"type": "list", "element": ` + point + `}`, `[] [null, {"x": 1, "s": null}]`},
		{"places", `{"type": "map", "key": "string", "value": ` + point + `}`, `{} {"a": null, "b": {"x": 4, "s": "x"}}`},
	}
}

func nested() []sample {
	return []sample{
		{"floats", "float", `"NaN" "Infinity" "-Infinity" -0.0 0.0`},
		{"doubles", "double", `"NaN" "Infinity" "-Infinity" -0.0 0.0`},
		{"struct", point, `{"x": 1, "s": "one"} {"x": 0, "s": null}`},
		{"structs", `{"type": "struct", "fields": [{"name": "needed", "required": true, "type": ` + point + `},
			{"name": "optional", "type": ` + point + `}]}`,
			`{"needed": {"x": 1, "s": null}, "optional": null} {"needed": {"x": 2, "s": "a"}, "optional": {"x": 3, "s": "b"}}`},
		{"list", `{"type": "list", "element": "long"}`, `[] [null] [1, null, -3]`},
		{"lists", `{"type": "list", "element": {"type": "list", "element": "string"}}`, `[] [[]] [null, ["a", null], []]`},
		{"map", `{"type": "map", "key": "string", "value": "double"}`, `{} {"": null} {"a": 1.5, "b": "NaN"}`},
		{"index", `{"type": "map", "key": "int", "value": {"type": "list", "element": "long"}}`, `{} {"-1": null, "2": [], "3": [4]}`},
		{"by_point", `{"type": "map", "key": ` + point + `, "value": "boolean"}`, `[] [{"key": {"x": 1, "s": null}, "value": true}]`},
	}
}

// inside gives a primitive's values as the elements of a list in a struct, which other code writes and reads.
func inside(t *testing.T, primitive sample) sample {
	return sample{
		name:   "nested_" + primitive.name,
		kind:   `{"type": "struct", "fields": [{"name": "all", "type": {"type": "list", "element": "` + primitive.kind + `"}}]}`,
		values: spell(t, row{"all": append(parse[any](t, primitive.values), nil)}) + ` {"all": null}`,
	}
}

// fill makes a table with a column for each sample, in which each value and null is written, replaced and deleted.
func fill(t *testing.T, s *server, name string, samples []sample) *table {
	const rows = 24
	definition := api.TableDefinition{Name: name, Columns: columns("id", "long"), Buckets: 2}
	for _, sample := range samples {
		definition.Columns = append(definition.Columns, columns(sample.name, sample.kind)...)
	}
	generate := func(id, shift int) row {
		r := row{"id": id}
		for _, sample := range samples {
			values := append(parse[any](t, sample.values), nil)
			r[sample.name] = values[(id+shift)%len(values)]
		}
		return r
	}
	var inserts, changes []row
	for id := range rows {
		inserts = append(inserts, generate(id, 0))
		if id >= rows*2/3 {
			changes = append(changes, row{"id": id, "_op": "delete"})
		} else if id >= rows/3 {
			changes = append(changes, generate(id, 1))
		}
	}
	tb := s.create(t, definition)
	tb.commit(t, inserts...)
	tb.commit(t, append(changes, row{"id": rows})...)
	s.mustHaveDeletes(t, name)
	return tb
}

func TestTypes(t *testing.T) {
	var common, times, within []sample
	for _, primitive := range primitives() {
		if primitive.kind == "time" {
			times = append(times, primitive, inside(t, primitive))
		} else {
			common, within = append(common, primitive), append(within, inside(t, primitive))
		}
	}
	eachVersion(t, func(t *testing.T, s *server) {
		t.Run("primitive", func(t *testing.T) { fill(t, s, "types.primitive", common).verify(t) })
		t.Run("time", func(t *testing.T) { fill(t, s, "types.times", times).verify(t, spark) }) // Spark lacks the type
		t.Run("primitive within nested", func(t *testing.T) { fill(t, s, "types.within", within).verify(t) })
		t.Run("nested", func(t *testing.T) { fill(t, s, "types.nested", nested()).verify(t) })
		t.Run("lists and maps of structs", func(t *testing.T) { fill(t, s, "types.points", ofStructs()).verify(t) })
	})
}
