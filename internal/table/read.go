package table

import (
	"context"
	"errors"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// A Key finds one row.
type Key struct {
	bucket int
	bytes  []byte
}

// NewKey makes the key of a row whose key columns are set.
func NewKey(schema *row.Schema, values row.Values) Key {
	return Key{bucket: schema.BucketOf(values), bytes: schema.KeyOf(nil, values)}
}

// KeyedSchema gives the shape of a table that has a key to look rows up by.
func (t *Table) KeyedSchema(ctx context.Context) (*row.Schema, error) {
	schema, err := t.Schema(ctx)
	if err == nil && !schema.Keyed() {
		return nil, fault.Invalid.New("%s is an append table, which has no key to look up: read it with an engine, or read its changes", t.Name())
	}
	return schema, err
}

// A Visit takes a row with its type, which changes if the table is altered meanwhile.
type Visit func(t *row.Type, found []byte) error

// Lookup visits each key's row, or nil, in order. It sees every acknowledged write.
//
// It reads many keys at a time, so that cold ones share pages and searches, and fewer if their rows are large.
func (t *Table) Lookup(ctx context.Context, keys []Key, visit Visit) error {
	for most := 4096; len(keys) > 0; {
		some, limit := keys[:min(most, len(keys))], int64(16<<20)
		if len(some) == 1 {
			limit = math.MaxInt64
		}
		typ, rows, err := t.lookup(ctx, some, limit)
		if errors.Is(err, fault.TooLarge) {
			most = max(1, len(some)/8)
			continue
		}
		for i := 0; err == nil && i < len(rows); i++ {
			err = visit(typ, rows[i])
		}
		if keys = keys[len(some):]; err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) lookup(ctx context.Context, keys []Key, limit int64) (typ *row.Type, rows [][]byte, err error) {
	rows = make([][]byte, len(keys))
	places := make(map[int][]int) // of each bucket's keys
	for i, key := range keys {
		places[key.bucket] = append(places[key.bucket], i)
	}
	err = t.use(ctx, func(r *run) error {
		typ = r.schema.Type
		var reading errgroup.Group
		for bucket, own := range places {
			read := func() error {
				wanted := make([][]byte, len(own))
				for n, i := range own {
					wanted[n] = keys[i].bytes
				}
				found, err := r.writers[bucket].Lookup(ctx, wanted, limit/int64(len(places)))
				for n, i := range own {
					rows[i] = found[n]
				}
				return errRead(err)
			}
			if len(places) == 1 {
				return read()
			}
			reading.Go(read)
		}
		return reading.Wait()
	})
	return typ, rows, err
}

// errRead is the answer when rows that memory lacks could not be read.
func errRead(cause error) error {
	if cause == nil || errors.Is(cause, fault.Damaged) || errors.Is(cause, fault.Unavailable) || errors.Is(cause, fault.NoTable) || errors.Is(cause, fault.TooLarge) {
		return cause
	}
	return fault.Unavailable.New("the table's rows cannot be read: %w", cause)
}
