package row

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
)

// A Schema is the shape of a streaming table: its rows, its key, and where a row belongs.
type Schema struct {
	*Type
	Key       []int // the indexes of the key's fields, in key order; empty for an append table
	BucketKey int   // the index of the field whose hash picks the bucket, if there is a key
	Buckets   int
	Partition *Type // a struct of the partition's values

	partitionBy []partitionField
}

type partitionField struct {
	path      []int // field indexes from the row down to the source
	transform transform
	spec      iceberg.Transform
}

// NewSchema compiles a table's shape. The key and bucketKey name top-level columns.
func NewSchema(schema *iceberg.Schema, spec iceberg.PartitionSpec, key []string, bucketKey string, buckets int) (*Schema, error) {
	t, err := FromSchema(schema)
	if err != nil {
		return nil, fmt.Errorf("column %w", err)
	}
	s := &Schema{Type: t, BucketKey: t.Index(bucketKey), Buckets: buckets}
	for _, name := range key {
		s.Key = append(s.Key, t.Index(name))
	}
	if slices.Contains(s.Key, -1) || (s.Keyed() && s.BucketKey < 0) {
		return nil, fmt.Errorf("the key %q names a column that the table lacks", key)
	}
	for _, f := range spec.Fields() {
		path, source := t.find(f.SourceID())
		if source == nil {
			return nil, fmt.Errorf("partition field %q: its column is missing, or inside a list or map", f.Name)
		}
		apply, err := source.transform(f.Transform)
		if err != nil {
			return nil, fmt.Errorf("partition field %q: %w", f.Name, err)
		}
		if source.Kind == Fixed && f.Transform.ResultType(source.Iceberg).Equals(source.Iceberg) {
			return nil, fmt.Errorf("partition field %q: engines disagree on how a fixed partition value is stored, so partition by its bucket(N, …), or make it binary", f.Name)
		}
		if truncate, ok := f.Transform.(iceberg.TruncateTransform); ok && source.Kind == Decimal && !source.truncationFits(truncate.Width) {
			return nil, fmt.Errorf("partition field %q: %s can take a %s out of its range, so choose a smaller width", f.Name, truncate, source)
		}
		s.partitionBy = append(s.partitionBy, partitionField{path, apply, f.Transform})
	}
	s.Partition, err = NewType(spec.PartitionType(schema))
	return s, err
}

// find locates a field by id among a struct's fields and theirs.
func (t *Type) find(id int) ([]int, *Type) {
	if t.Kind != Struct {
		return nil, nil
	}
	for i, f := range t.Fields {
		if f.ID == id {
			return []int{i}, f.Type
		}
		if path, found := f.find(id); found != nil {
			return append([]int{i}, path...), found
		}
	}
	return nil, nil
}

// Keyed reports whether the table has a primary key.
func (s *Schema) Keyed() bool { return len(s.Key) > 0 }

// KeyOf appends the key of a row whose key fields are not null.
func (s *Schema) KeyOf(dst []byte, values Values) []byte {
	for _, i := range s.Key {
		dst = s.Fields[i].AppendKey(dst, values[i])
	}
	return dst
}

// SplitKey undoes KeyOf: it sets the key's fields in values.
func (s *Schema) SplitKey(key []byte, values Values) {
	for _, i := range s.Key {
		values[i], key = s.Fields[i].cutKey(key)
	}
}

// BucketOf is the bucket of a keyed table's row.
func (s *Schema) BucketOf(values Values) int {
	return s.Fields[s.BucketKey].Bucket(values[s.BucketKey], s.Buckets)
}

// DescribePartition gives each field of a partition by name, as a person would write it. A null one is "null".
func (s *Schema) DescribePartition(partition []byte) map[string]string {
	described, values := make(map[string]string), s.Partition.NewValues()
	s.Partition.Split(partition, values)
	for i, f := range s.Partition.Fields {
		switch _, ofTime := s.partitionBy[i].spec.(iceberg.TimeTransform); {
		case values[i] == nil:
			described[f.Name] = "null"
		case ofTime && f.Kind == Int:
			described[f.Name] = s.partitionBy[i].spec.ToHumanStrType(f.Iceberg, int32(Integer(values[i])))
		default:
			described[f.Name] = string(f.AppendText(nil, values[i]))
		}
	}
	return described
}

// A Partitioner computes the partitions of one bucket's rows. It is not safe for concurrent use.
type Partitioner struct {
	schema        *Schema
	row, fields   Values
	scratch, last []byte
	constant      bool // every row of a bucket has the same partition
}

// NewPartitioner makes a Partitioner.
func (s *Schema) NewPartitioner() *Partitioner {
	return &Partitioner{
		schema:   s,
		row:      s.NewValues(),
		fields:   s.Partition.NewValues(),
		scratch:  make([]byte, 0, 64),
		last:     make([]byte, 0, 64),
		constant: len(s.partitionBy) == 0 || (s.Keyed() && len(s.partitionBy) == 1),
	}
}

// Of gives a row's partition as a value of Schema.Partition, valid until the next call.
func (p *Partitioner) Of(row []byte) []byte {
	if p.constant && (len(p.last) > 0 || len(p.fields) == 0) {
		return p.last
	}
	p.schema.Split(row, p.row)
	p.scratch = p.scratch[:0]
	for i, f := range p.schema.partitionBy {
		p.fields[i] = nil
		if value := p.schema.at(p.row, f.path); value != nil && f.transform != nil {
			start := len(p.scratch)
			p.scratch = f.transform(p.scratch, value)
			p.fields[i] = p.scratch[start:]
		}
	}
	p.last = p.schema.Partition.Join(p.last[:0], p.fields)
	return p.last
}

// at follows a path that find gave, from the values of the type's fields.
func (t *Type) at(values Values, path []int) []byte {
	value := values[path[0]]
	if len(path) == 1 || value == nil {
		return value
	}
	inner := t.Fields[path[0]].Type
	values = inner.NewValues()
	inner.Split(value, values)
	return inner.at(values, path[1:])
}
