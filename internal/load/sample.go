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
		i := slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return means(name, f.Name) })
		if i < 0 {
			return d, fmt.Errorf("--key names %q, and the file has the columns %q", name, names(fields))
		}
		// No key may be a double, and pandas writes whole numbers as 1.0. Any other fails when the sample is decoded.
		if d.PrimaryKey[n] = fields[i].Name; fields[i].Type.Equals(iceberg.PrimitiveTypes.Float64) {
			fields[i].Type = iceberg.PrimitiveTypes.Int64
		}
	}
	if len(d.PrimaryKey) == 0 {
		d.Merge = definition.Append
	}
	d.Columns, err = definition.Columns(fields)
	return d, err
}

// means reports whether a name that the user typed stands for a column.
func means(typed, column string) bool { return strings.EqualFold(strings.TrimSpace(typed), column) }

func names(fields []iceberg.NestedField) (all []string) {
	for _, f := range fields {
		all = append(all, f.Name)
	}
	return all
}

var errInspected = errors.New("the sample has been inspected")

// inspect decodes the sample, and gives the key column with the most distinct values.
func (j Job) inspect(schema *row.Schema, input *rewinder, inferred bool) (bucketKey string, _ error) {
	const enough = 100_000 // distinct values to tell a good bucket key by
	distinct := make([]map[string]struct{}, len(schema.Key))
	for n := range distinct {
		distinct[n] = make(map[string]struct{})
	}
	sample, empty := input.again(), true
	err := codec.Decode(sample, schema, j.Options, func(w *row.Write) error {
		values := w.Values
		for n, i := range schema.Key {
			if _, seen := distinct[n][string(values[i])]; !seen && len(distinct[n]) < enough {
				distinct[n][string(values[i])] = struct{}{}
			}
		}
		if empty = false; sample.n > j.Sample {
			return errInspected
		}
		return nil
	})
	switch failed := err != nil && !errors.Is(err, errInspected); {
	case failed && inferred:
		return "", fmt.Errorf("%w\nNothing was loaded. If the column's type was inferred wrongly, create the table first", err)
	case failed:
		return "", fmt.Errorf("%w\nNothing was loaded", err)
	case empty && inferred && j.Options.Format != codec.Arrow:
		return "", fmt.Errorf("the file has no rows to infer the types of %s from", j.Table.Name)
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
