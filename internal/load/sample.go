package load

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/row"
)

// infer defines a table for the input.
func (j Job) infer(input *rewinder) (api.TableDefinition, error) {
	d := j.Table
	fields, err := codec.Infer(input.again(), j.Options, j.Sample)
	if err != nil {
		return d, err
	}
	if len(fields) == 0 {
		return d, fmt.Errorf("the file is empty, so it has no columns to create %s with", d.Name)
	}
	d.PrimaryKey = slices.Clone(d.PrimaryKey)
	for n, name := range d.PrimaryKey {
		i := slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return strings.EqualFold(f.Name, strings.TrimSpace(name)) })
		if i < 0 {
			return d, fmt.Errorf("--key names %q, and the file has the columns %q", name, names(fields))
		}
		// A key such as 1.10 is a code, and no key may be a double.
		if d.PrimaryKey[n] = fields[i].Name; j.Options.Format == codec.CSV && fields[i].Type.Equals(iceberg.PrimitiveTypes.Float64) {
			fields[i].Type = iceberg.PrimitiveTypes.String
		}
	}
	if len(d.PrimaryKey) == 0 {
		d.Merge = definition.Append
	}
	d.Columns, err = definition.Columns(fields)
	return d, err
}

func names(fields []iceberg.NestedField) (all []string) {
	for _, f := range fields {
		all = append(all, f.Name)
	}
	return all
}

var errInspected = errors.New("the sample has been inspected")

// inspect decodes the sample, and gives the key column with the most distinct values.
func (j Job) inspect(schema *row.Schema, input *rewinder) (bucketKey string, _ error) {
	const enough = 100_000 // distinct values to tell a good bucket key by
	distinct := make([]map[string]struct{}, len(schema.Key))
	for n := range distinct {
		distinct[n] = make(map[string]struct{})
	}
	sample := input.again()
	err := codec.Decode(sample, schema, j.Options, func(values row.Values, _ bool) error {
		for n, i := range schema.Key {
			if _, seen := distinct[n][string(values[i])]; !seen && len(distinct[n]) < enough {
				distinct[n][string(values[i])] = struct{}{}
			}
		}
		if sample.n > j.Sample {
			return errInspected
		}
		return nil
	})
	if err != nil && !errors.Is(err, errInspected) {
		return "", fmt.Errorf("%w\nNothing was loaded", err)
	}
	most := 0
	for n, i := range schema.Key {
		if len(distinct[n]) > most && schema.Fields[i].Kind != row.Boolean {
			bucketKey, most = schema.Fields[i].Name, len(distinct[n])
		}
	}
	return bucketKey, nil
}

// A rewinder lets the start of a stream be read several times.
type rewinder struct {
	r    io.Reader
	kept bytes.Buffer
}

// again reads from the start, and keeps what it reads.
func (w *rewinder) again() *counter {
	return &counter{r: io.MultiReader(bytes.NewReader(w.kept.Bytes()), io.TeeReader(w.r, &w.kept))}
}

// last reads from the start for the last time.
func (w *rewinder) last() *counter { return &counter{r: io.MultiReader(&w.kept, w.r)} }

type counter struct {
	r io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	return n, err
}
