package debezium_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/debezium"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/intake"
	"github.com/frazildb/frazil/internal/row"
)

// cases gives the paragraphs of a file in testdata, without their comments.
func cases(t testing.TB, name string) (paragraphs []string) {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	text := regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(string(content), "")
	return regexp.MustCompile(`\n\n+`).Split(strings.TrimSpace(text), -1)
}

// schemaOf makes a table of the columns id and v. A type that is not in braces needs no quotes.
func schemaOf(t testing.TB, typ string, key ...string) *row.Schema {
	if !strings.HasPrefix(typ, "{") {
		typ = `"` + typ + `"`
	}
	d := api.TableDefinition{PrimaryKey: key}
	require.NoError(t, json.Unmarshal([]byte(`[{"name": "id", "type": "long"}, {"name": "v", "type": `+typ+`}]`), &d.Columns))
	schema, err := intake.SchemaOf(d)
	require.NoError(t, err)
	return schema
}

func dialect(t testing.TB, query url.Values) intake.Dialect {
	settings, err := debezium.ParseSettings(query)
	require.NoError(t, err)
	return debezium.Dialect(settings, query.Has("key"))
}

// decode gives a line for each write, with the columns that it gives, and one for each error.
func decode(t testing.TB, schema *row.Schema, parameters, input string) (lines []string) {
	query, err := url.ParseQuery(parameters)
	require.NoError(t, err)
	options := codec.Options{Format: codec.JSON, Timezone: query.Get("timezone"), Retracts: query.Has("aggregate")}
	if query.Has("skip") {
		options.Skip = func(bad *fault.Input, text []byte) error {
			lines = append(lines, fmt.Sprintf("skipped line %d: %s", bad.Line, text))
			return nil
		}
	}
	actions := map[row.Action]string{row.Put: "put", row.Remove: "remove", row.Retract: "retract", row.Patch: "patch", row.Truncate: "truncate"}
	err = dialect(t, query).Decode(strings.NewReader(input), schema, options, func(w *row.Write) error {
		line := actions[w.Action]
		for i, given := range w.Given {
			if given {
				line += " " + string(codec.NewEncoder(schema.Fields[i].Type).Append(nil, w.Values[i]))
			}
		}
		lines = append(lines, line)
		return nil
	})
	if err != nil {
		require.ErrorIs(t, err, fault.Invalid)
		lines = append(lines, "error: "+err.Error())
	}
	return lines
}

// matches requires a text, in which … stands for anything.
func matches(t *testing.T, want, got, about string) {
	t.Helper()
	if !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$").MatchString(got) {
		t.Errorf("%s\nwant: %s\n got: %s", about, want, got)
	}
}

func TestEvents(t *testing.T) {
	for _, paragraph := range cases(t, "events.txt") {
		parameters, rest, _ := strings.Cut(paragraph, "\n")
		input, want, _ := strings.Cut(rest, "\n----")
		schema := schemaOf(t, "string", "id")
		if strings.Contains(parameters, "append") {
			schema = schemaOf(t, "string")
		}
		got := decode(t, schema, strings.TrimPrefix(parameters, "?"), input)
		matches(t, strings.TrimSpace(want), strings.Join(got, "\n"), input)
	}
}

// withSchema gives an update of the row 1. A field that is not in braces is a type and perhaps the end of a logical name.
func withSchema(field, value string) string {
	event := `{"op": "u", "after": {"id": 1, "v": ` + value + `}}`
	if field == "-" {
		return event
	}
	if typ, name, _ := strings.Cut(field, " "); !strings.HasPrefix(field, "{") {
		field = fmt.Sprintf(`{"type": %q, "name": "io.debezium.%s"}`, typ, name)
	}
	return `{"payload": ` + event + `, "schema": {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [
		{"field": "id", "type": "int64"}, {"field": "v", ` + field[1:] + `]}]}}`
}

func TestValues(t *testing.T) {
	for _, paragraph := range cases(t, "values.txt") {
		lines := strings.Split(paragraph, "\n")
		field, target, _ := strings.Cut(lines[0], " into ")
		target, parameters, _ := strings.Cut(target, " ?")
		schema := schemaOf(t, target, "id")
		for _, line := range lines[1:] {
			value, want, _ := strings.Cut(line, " => ")
			if cause, refused := strings.CutPrefix(want, "! "); refused {
				want = `error: line 1, column "v"…` + cause + "…"
			} else if want = "put 1 " + want; want == "put 1 unchanged" {
				want = "patch 1"
			}
			matches(t, want, strings.Join(decode(t, schema, parameters, withSchema(field, value)), "\n"), lines[0]+": "+value)
		}
	}
}

func TestNewColumns(t *testing.T) {
	for _, line := range strings.Split(cases(t, "columns.txt")[0], "\n") {
		fields, want, _ := strings.Cut(line, " => ")
		var input string
		for field := range strings.SplitSeq(fields, " then ") {
			input += withSchema(field, "null")
		}
		needs, err := dialect(t, url.Values{"key": nil}).Survey(strings.NewReader(input), nil, codec.Options{Format: codec.JSON})
		got := fmt.Sprint("! ", err)
		if err == nil {
			got = needs.Columns[1].Type.String()
		}
		matches(t, want, got, fields)
	}
}

func TestALongSchemaDoesNotHideARejectedRow(t *testing.T) {
	input := withSchema(`{"type": "string", "doc": "`+strings.Repeat("x", 20_000)+`"}`, "5")
	require.Equal(t, []string{`skipped line 1: {"op": "u", "after": {"id": 1, "v": 5}}`}, decode(t, schemaOf(t, "string", "id"), "skip", input))
}

func TestBadSettings(t *testing.T) {
	for name, value := range map[string]string{"decimals": "double", "binary": "bytes", "time_unit": "us,at:s"} {
		_, err := debezium.ParseSettings(url.Values{name: {value}})
		require.ErrorIs(t, err, fault.Invalid)
		require.ErrorContains(t, err, name)
	}
}

// FuzzDecode requires that no input panics, or fails without being the input's fault.
func FuzzDecode(f *testing.F) {
	var schemas []*row.Schema
	for _, paragraph := range cases(f, "values.txt") {
		lines := strings.Split(paragraph, "\n")
		field, target, _ := strings.Cut(lines[0], " into ")
		target, _, _ = strings.Cut(target, " ?")
		value, _, _ := strings.Cut(lines[1], " => ")
		f.Add(withSchema(field, value))
		schemas = append(schemas, schemaOf(f, target, "id"))
	}
	f.Fuzz(func(t *testing.T, input string) {
		for _, schema := range schemas {
			decode(t, schema, "", input)
		}
		options := codec.Options{Format: codec.JSON}
		if _, err := dialect(t, nil).Survey(strings.NewReader(input), nil, options); err != nil {
			require.ErrorIs(t, err, fault.Invalid)
		}
		if _, err := debezium.Route(strings.NewReader(input), "", options, func(string) error { return nil }); err != nil {
			require.ErrorIs(t, err, fault.Invalid)
		}
	})
}
