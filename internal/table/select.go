package table

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/writer"
)

// A Selection is the rows that have a prefix of the key, or a value in an indexed column.
type Selection struct {
	space  hottier.Space
	prefix []byte
	bucket int // or -1 for all

	column int    // the id of the indexed one
	value  []byte // in the form of a key
}

// ByPrefix selects by the key's first columns, those that values has.
func ByPrefix(schema *row.Schema, values row.Values) Selection {
	s := Selection{space: hottier.Rows, bucket: -1}
	for _, i := range schema.Key {
		if values[i] == nil {
			break
		}
		if s.prefix = schema.Fields[i].AppendKey(s.prefix, values[i]); i == schema.BucketKey {
			s.bucket = schema.BucketOf(values)
		}
	}
	return s
}

// ByIndex selects by a column's value.
func ByIndex(column row.Field, value []byte) Selection {
	return Selection{
		space: hottier.Hints, prefix: writer.HintPrefix(nil, column, value), bucket: -1,
		column: column.ID, value: column.AppendKey(nil, value),
	}
}

// IndexedColumn finds the column of a secondary index.
func (t *Table) IndexedColumn(schema *row.Schema, name string) (int, error) {
	indexes := t.settings.Load().Indexes
	if i := schema.Index(name); i >= 0 && slices.Contains(indexes, name) {
		return i, nil
	}
	return 0, fault.Invalid.New(`%s has no index on %q, but on %q: add one with PATCH and "indexes"`, t.Name(), name, indexes)
}

var errEnough = errors.New("the limit is reached")

// Select visits at most limit selected rows in the order of their keys, from above a key unless that is nil. It sees every
// acknowledged write.
func (t *Table) Select(ctx context.Context, s Selection, after *Key, limit int, visit Visit) error {
	var at []byte
	if after != nil {
		at = slices.Concat(s.prefix[:s.keyStart()], after.bytes)
	}
	var values row.Values
	for more := limit > 0; more; more = at != nil {
		var keys []Key
		err := t.use(ctx, func(r *run) (err error) {
			keys, at, err = r.candidates(ctx, s, at, min(limit, 4096))
			return err
		})
		if err == nil {
			err = t.Lookup(ctx, keys, func(typ *row.Type, found []byte) error {
				if values = slices.Grow(values[:0], len(typ.Fields))[:len(typ.Fields)]; found == nil || !s.matches(typ, found, values) {
					return nil
				}
				if err := visit(typ, found); err != nil {
					return err
				}
				if limit--; limit == 0 {
					return errEnough
				}
				return nil
			})
		}
		if errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// keyStart is where a row's key starts in a key of the selection's space.
func (s Selection) keyStart() int {
	if s.space == hottier.Rows {
		return 0
	}
	return len(s.prefix)
}

func (s Selection) matches(t *row.Type, found []byte, values row.Values) bool {
	if s.space == hottier.Rows {
		return true
	}
	t.Split(found, values)
	i := t.IndexOf(s.column)
	return i >= 0 && values[i] != nil && bytes.Equal(t.Fields[i].AppendKey(nil, values[i]), s.value)
}

// candidates gives about so many keys that may be selected, in order, and where to go on unless they are the last.
func (r *run) candidates(ctx context.Context, s Selection, after []byte, wanted int) (keys []Key, through []byte, _ error) {
	writers := r.writers
	if s.bucket >= 0 {
		writers = writers[s.bucket:][:1]
	}
	var found [][][]byte
	for _, w := range writers {
		if err := r.awaitKeys(ctx, w, s); err != nil {
			return nil, after, err
		}
		some, end, err := w.Keys(s.space, s.prefix, after, max(16, wanted/len(writers)))
		if err != nil {
			return nil, after, errRead(err)
		}
		if found = append(found, some); end != nil && (through == nil || bytes.Compare(end, through) < 0) {
			through = end
		}
	}
	for i, some := range found {
		for _, key := range some {
			if through == nil || bytes.Compare(key, through) <= 0 {
				keys = append(keys, Key{bucket: writers[i].Bucket, bytes: key[s.keyStart():]})
			}
		}
	}
	slices.SortFunc(keys, func(a, b Key) int { return bytes.Compare(a.bytes, b.bytes) })
	return keys, through, nil
}

// awaitKeys waits a while for a bucket to have all the keys of a selection's space.
func (r *run) awaitKeys(ctx context.Context, w *writer.Writer, s Selection) error {
	ready := w.Indexed()
	if s.space == hottier.Hints {
		column := r.schema.IndexOf(s.column)
		if !slices.Contains(w.Indexes, column) {
			return fault.Invalid.New("the index has been removed from %s", r.table.Name())
		}
		ready = w.Hinted(column)
	}
	select {
	case <-ready:
		return nil
	default:
	}
	select {
	case <-ready:
		return nil
	case <-time.After(patience):
		return fault.Unavailable.New("the keys of %s are still being indexed: try again shortly", r.table.Name())
	case <-r.ctx.Done():
		return r.failure()
	case <-ctx.Done():
		return ctx.Err()
	}
}
