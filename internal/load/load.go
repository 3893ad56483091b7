// Package load streams a file of any size into a table, which it creates if need be.
//
// The file is decoded here, so that an error names its line in the file, and is sent in order as Arrow.
package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/row"
)

const (
	// SampleBytes of a file are read first: to infer types, and to find a bad row before any is sent.
	SampleBytes = 64 << 20
	chunkBytes  = 2 << 20
)

// A Job is one file and its table.
type Job struct {
	Client  *client.Client
	Table   api.TableDefinition // without Columns; the rest applies if the table is created
	Input   io.Reader           // decompressed
	Options codec.Options
	Sample  int64

	OnCreate   func(api.Table)
	OnProgress func(rows, bytes int64) // sent so far, and read for them
}

// Run loads the file, and returns once its rows are in the lake.
func (j Job) Run(ctx context.Context) (rows int64, _ api.Statistics, _ error) {
	table, input := j.Client.Table(j.Table.Name), &rewinder{r: j.Input}
	schema, err := j.prepare(ctx, table, input)
	if err != nil {
		return 0, api.Statistics{}, err
	}
	if rows, err = j.send(ctx, table, schema, input.last()); err != nil {
		if rows > 0 {
			err = fmt.Errorf("%w\nThe %d rows at the start of the file are loaded", err, rows)
		}
		return rows, api.Statistics{}, err
	}
	statistics, err := table.Flush(ctx)
	return rows, statistics, err
}

// prepare checks the sample against the table, and creates the table if it is missing.
func (j Job) prepare(ctx context.Context, table *client.Table, input *rewinder) (*row.Schema, error) {
	existing, err := table.Describe(ctx)
	missing, d := client.IsNotFound(err), existing.TableDefinition
	switch {
	case missing:
		if d, err = j.infer(input); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, err
	case existing.State == api.StateStopped:
		return nil, errors.New(existing.Error)
	default:
		if err := j.agreesWith(d); err != nil {
			return nil, err
		}
	}
	schema, err := schemaOf(d)
	if err != nil {
		return nil, err
	}
	if d.BucketKey, err = j.inspect(schema, input, missing); err != nil || !missing {
		return schema, err
	}
	created, err := j.Client.CreateTable(ctx, d)
	if err == nil {
		j.OnCreate(created)
	}
	return schema, err
}

func (j Job) agreesWith(existing api.TableDefinition) error {
	switch asked := j.Table; {
	case len(asked.PrimaryKey) > 0 && len(existing.PrimaryKey) == 0:
		return fmt.Errorf("%s is an append table: leave --key out, or load into another table", existing.Name)
	case len(asked.PrimaryKey) > 0 && !slices.EqualFunc(asked.PrimaryKey, existing.PrimaryKey, means):
		return fmt.Errorf("%s exists with the key %q: leave --key out, or load into another table", existing.Name, existing.PrimaryKey)
	case asked.Buckets != 0 && asked.Buckets != existing.Buckets:
		return fmt.Errorf("%s exists with %d buckets: leave --buckets out, or load into another table", existing.Name, existing.Buckets)
	case asked.FormatVersion != 0 && asked.FormatVersion != existing.FormatVersion:
		return fmt.Errorf("%s exists in format version %d: leave --format-version out, or load into another table", existing.Name, existing.FormatVersion)
	}
	return nil
}

// send decodes the next chunk while the previous one is on its way.
func (j Job) send(ctx context.Context, table *client.Table, schema *row.Schema, input *counter) (sent int64, _ error) {
	type chunk struct {
		body []byte
		read int64
	}
	chunks := make(chan chunk)
	group, stopped := errgroup.WithContext(ctx)
	group.Go(func() error {
		for c := range chunks {
			result, err := table.Write(ctx, client.Arrow, c.body, client.WriteOptions{})
			if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Line > 0 {
				return fmt.Errorf("row %d of the file was refused, in a request of its rows from %d: %w", sent+int64(refusal.Line), sent+1, err)
			} else if err != nil {
				return err
			}
			sent += int64(result.Rows)
			j.OnProgress(sent, c.read)
		}
		return nil
	})
	changes := row.NewChanges(schema.Type)
	handOver := func() error {
		var body bytes.Buffer
		if err := row.WriteStream(&body, changes.Batch()); err != nil {
			return err
		}
		changes.Reset()
		select {
		case chunks <- chunk{body.Bytes(), input.n}:
			return nil
		case <-stopped.Done():
			return context.Cause(stopped)
		}
	}
	var scratch []byte
	err := codec.Decode(input, schema, j.Options, func(w *row.Write) error {
		values, deleted := w.Values, w.Action == row.Remove
		op := row.Insert
		if deleted {
			op = row.Delete
		}
		scratch = schema.Join(scratch[:0], values)
		if changes.Append(op, scratch); changes.Size() < chunkBytes {
			return nil
		}
		return handOver()
	})
	if err == nil {
		err = handOver()
	}
	close(chunks)
	if failed := group.Wait(); failed != nil {
		return sent, failed
	}
	return sent, err
}

// schemaOf compiles as much of a table as decoding needs.
func schemaOf(d api.TableDefinition) (*row.Schema, error) {
	schema, err := definition.ParseColumns(d.Columns, definition.Limits{Nesting: 1000}) // the server applies its own
	if err != nil {
		return nil, err
	}
	bucketKey := ""
	if len(d.PrimaryKey) > 0 {
		bucketKey = d.PrimaryKey[0]
	}
	return row.NewSchema(schema, *iceberg.UnpartitionedSpec, d.PrimaryKey, bucketKey, 1)
}
