package lake

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/frazildb/frazil/internal/row"
)

// A Search looks for keys in data files that no index covers. It is safe for concurrent use.
type Search struct {
	table  *Table
	wanted map[string]struct{}
	keys   []row.Values // each key's columns, in the key's order
}

// NewSearch prepares to look for keys, which may repeat.
func (t *Table) NewSearch(keys [][]byte) *Search {
	s, values := &Search{table: t, wanted: make(map[string]struct{}, len(keys))}, t.schema.NewValues()
	for _, key := range keys {
		s.wanted[string(key)] = struct{}{}
		t.schema.SplitKey(key, values)
		columns := make(row.Values, len(t.schema.Key))
		for i, field := range t.schema.Key {
			columns[i] = values[field]
		}
		s.keys = append(s.keys, columns)
	}
	return s
}

// In visits the wanted keys that a file has outside deleted. It reads the key columns of only those row groups that the
// manifest's bounds and the bloom filters cannot rule out.
func (s *Search) In(ctx context.Context, data *File, deleted *Positions, visit func(key []byte, pos uint64)) error {
	t, candidates := s.table, s.within(data)
	if len(candidates) == 0 {
		return nil
	}
	return t.Reading.Do(ctx, func() error {
		filters, err := fromFooter(ctx, t, data.Path, "filters", t.readFilters)
		if err != nil {
			return err
		}
		groups := filters.admitting(candidates)
		if len(groups) == 0 {
			return nil
		}
		var key []byte
		return t.readFields(ctx, data, scan{fields: t.schema.Key, groups: groups, deleted: deleted}, func(pos uint64, values row.Values) error {
			key = t.schema.KeyOf(key[:0], values)
			if _, wanted := s.wanted[string(key)]; wanted {
				visit(key, pos)
			}
			return nil
		})
	})
}

// within gives the bucket key's value of each key that lies within a file's bounds.
func (s *Search) within(data *File) (values [][]byte) {
	schema := s.table.schema
	lowers, uppers := make(row.Values, len(schema.Key)), make(row.Values, len(schema.Key))
	for i, field := range schema.Key {
		lowers[i], uppers[i] = data.Bounds(schema.Fields[field])
	}
	bucketKey := slices.Index(schema.Key, schema.BucketKey)
keys:
	for _, key := range s.keys {
		for i, field := range schema.Key {
			if f := schema.Fields[field]; lowers[i] != nil && (f.Compare(key[i], lowers[i]) < 0 || f.Compare(key[i], uppers[i]) > 0) {
				continue keys
			}
		}
		values = append(values, key[bucketKey])
	}
	return values
}

// filters has the bucket key's bloom filter for each row group, or nil where there is none.
type filters []metadata.BloomFilter

func (t *Table) readFilters(source *file.Reader) (filters, error) {
	all := make(filters, source.NumRowGroups())
	for g := 0; g < len(all) && filtered(t.schema.Fields[t.schema.BucketKey]); g++ {
		group, err := source.GetBloomFilterReader().RowGroup(g)
		if err != nil {
			return nil, err
		}
		if all[g], err = group.GetColumnBloomFilter(t.schema.FirstLeaf(t.schema.BucketKey)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (all filters) Size() (bytes int64) {
	for _, f := range all {
		if f != nil {
			bytes += f.Size()
		}
	}
	return bytes
}

// admitting gives the row groups that may hold any of some values.
func (all filters) admitting(values [][]byte) (groups []int) {
	for g, f := range all {
		if f == nil || slices.ContainsFunc(values, func(v []byte) bool { return f.CheckHash(f.Hasher().Sum64(v)) }) {
			groups = append(groups, g)
		}
	}
	return groups
}
