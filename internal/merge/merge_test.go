package merge_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/intake"
	"github.com/frazildb/frazil/internal/merge"
	"github.com/frazildb/frazil/internal/row"
)

// A file of cases has lines of these kinds, about one key:
//
//	# a comment
//	table KIND COLUMN:TYPE[:RULE]...     a new table; RULE is an aggregate, "version", or "by=COLUMN"
//	[partial|patch] FIELDS => FIELDS     a write as the members of a JSON object, and the row after it
//
// After the arrow, "none" is no row, and an exclamation mark is followed by part of an error.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		var k *key
		for n, line := range strings.Split(string(text), "\n") {
			command, want, _ := strings.Cut(line, " => ")
			var got string
			switch words := strings.Fields(command); {
			case len(words) == 0 || words[0] == "#":
				continue
			case words[0] == "table":
				k, err = newKey(t, words[1], words[2:])
			default:
				got, err = k.write(command)
			}
			place := fmt.Sprintf("%s:%d", file, n+1)
			if message, fails := strings.CutPrefix(want, "! "); fails {
				require.ErrorContains(t, err, message, place)
			} else {
				require.NoError(t, err, place)
				require.Equal(t, want, got, place)
			}
		}
	}
}

type key struct {
	schema         *row.Schema
	merger         *merge.Merger
	row, tombstone []byte
}

func newKey(t *testing.T, kind string, columns []string) (*key, error) {
	rules := merge.Rules{Kind: merge.Kind(kind), Versions: map[string]string{}, Aggregates: map[string]string{}}
	d := api.TableDefinition{PrimaryKey: []string{"id"}, Columns: []api.Column{{Name: "id", Type: api.Primitive("long")}}}
	for _, column := range columns {
		parts := append(strings.SplitN(column, ":", 3), "")
		name, required := strings.CutSuffix(parts[0], "!")
		c := api.Column{Name: name, Required: required, Type: []byte(cmp.Or(map[string]string{
			"list": `{"type": "list", "element": "long"}`, "map": `{"type": "map", "key": "string", "value": "long"}`,
		}[parts[1]], `"`+parts[1]+`"`))}
		if by, ordered := strings.CutPrefix(parts[2], "by="); ordered {
			rules.Versions[name] = by
		} else if parts[2] == "version" {
			rules.Version = name
		} else if c.Aggregate = parts[2]; c.Aggregate != "" {
			rules.Aggregates[name] = c.Aggregate
		}
		d.Columns = append(d.Columns, c)
	}
	schema, err := intake.SchemaOf(d)
	require.NoError(t, err)
	engine, err := merge.New(schema, rules)
	if err != nil {
		return nil, err
	}
	return &key{schema: schema, merger: engine.NewMerger()}, nil
}

func (k *key) write(command string) (string, error) {
	command, partial := strings.CutPrefix(command, "partial ")
	command, patch := strings.CutPrefix(command, "patch ")
	kind := k.merger.Kind()
	options := codec.Options{Format: codec.JSON, Partial: partial || patch || kind == merge.Partial || kind == merge.Aggregate, Retracts: kind == merge.Aggregate}
	err := codec.Decode(strings.NewReader(`{"id":1,`+command+"}"), k.schema, options, func(w *row.Write) error {
		if patch {
			w.Action = row.Patch
		}
		if err := k.merger.Check(w, partial); err != nil {
			return err
		}
		write := merge.Write{Action: w.Action, Partial: partial, Absent: merge.AppendAbsent(nil, w.Given), Row: k.schema.Join(nil, w.Values)}
		result, err := k.merger.Merge(k.row, k.tombstone, &write)
		if err == nil {
			k.row = slices.Clone(result.Row)
		}
		if result.Tombstone != nil {
			k.tombstone = slices.Clone(result.Tombstone)
		}
		return err
	})
	if k.row == nil {
		return "none", err
	}
	return strings.TrimSuffix(strings.TrimPrefix(string(codec.NewEncoder(k.schema.Type).Append(nil, k.row)), `{"id":1,`), "}"), err
}
