package lake

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazildb/frazil/internal/row"
)

// boundLength is how many characters or bytes of a text or binary bound a manifest keeps, as in Java.
const boundLength = 16

// statistics gathers a data file's counts and bounds. Like Java, it has none for what lies in lists and maps.
type statistics struct {
	columns map[int]*columnStatistics
}

type columnStatistics struct {
	typ                 *row.Type
	values, nulls, nans int64
	lower, upper        []byte
}

func newStatistics(t *row.Type) *statistics {
	s := &statistics{columns: make(map[int]*columnStatistics)}
	s.declare(t)
	return s
}

func (s *statistics) declare(t *row.Type) {
	for _, f := range t.Fields {
		if f.Kind == row.Struct {
			s.declare(f.Type)
		} else if !f.Nested() {
			s.columns[f.ID] = &columnStatistics{typ: f.Type}
		}
	}
}

// add takes arrays from a row.Builder, in which the fields of a null struct are null too.
func (s *statistics) add(fields []row.Field, arrays []arrow.Array) {
	for i, f := range fields {
		if parent, ok := arrays[i].(*array.Struct); ok {
			children := make([]arrow.Array, parent.NumField())
			for j := range children {
				children[j] = parent.Field(j)
			}
			s.add(f.Fields, children)
		} else if !f.Nested() {
			s.columns[f.ID].add(arrays[i])
		}
	}
}

func (c *columnStatistics) add(a arrow.Array) {
	c.values += int64(a.Len())
	c.nulls += int64(a.NullN())
	if a.NullN() == 0 && c.addIntegers(a.Data()) {
		return
	}
	data, width := a.Data().Buffers()[1].Bytes(), c.typ.Width
	value := func(i int) []byte { return data[i*width : (i+1)*width] }
	switch a := a.(type) {
	case *array.Boolean:
		value = func(i int) []byte { return []byte{data[i>>3] >> (i & 7) & 1} }
	case array.BinaryLike:
		offsets, text := arrow.GetData[int32](data), a.Data().Buffers()[2].Bytes()
		value = func(i int) []byte { return text[offsets[i]:offsets[i+1]] }
	}
	for i := range a.Len() {
		if a.IsValid(i) {
			c.include(value(i))
		}
	}
}

// addIntegers is the quick way, for an array without nulls.
func (c *columnStatistics) addIntegers(data arrow.ArrayData) bool {
	var low, high int64
	switch c.typ.Kind {
	case row.Int, row.Date:
		values := arrow.GetValues[int32](data, 1)
		low, high = int64(slices.Min(values)), int64(slices.Max(values))
	case row.Long, row.Time, row.Timestamp, row.TimestampTz:
		values := arrow.GetValues[int64](data, 1)
		low, high = slices.Min(values), slices.Max(values)
	default:
		return false
	}
	c.include(c.typ.AppendInteger(nil, low))
	c.include(c.typ.AppendInteger(nil, high))
	return true
}

func (c *columnStatistics) include(value []byte) {
	switch {
	case c.isReal() && math.IsNaN(row.Real(value)):
		c.nans++
	case c.lower == nil:
		c.lower, c.upper = append([]byte{}, value...), append([]byte{}, value...)
	case c.typ.Compare(value, c.lower) < 0:
		c.lower = append(c.lower[:0], value...)
	case c.typ.Compare(value, c.upper) > 0:
		c.upper = append(c.upper[:0], value...)
	}
}

func (c *columnStatistics) isReal() bool { return c.typ.Kind == row.Float || c.typ.Kind == row.Double }

// bounds gives Iceberg's form of the lowest and highest value, or nil if there was none.
func (c *columnStatistics) bounds() (lower, upper []byte) {
	if c.lower == nil {
		return nil, nil
	}
	return c.typ.AppendSingle([]byte{}, c.lower), c.typ.AppendSingle([]byte{}, c.upper)
}

// describe fills in all but the columns' sizes.
func (s *statistics) describe(columns []Column) {
	for i := range columns {
		column := &columns[i]
		c := s.columns[column.ID]
		if c == nil {
			continue
		}
		if column.Values, column.Nulls = c.values, c.nulls; c.isReal() {
			column.NaNs = c.nans
		}
		if c.typ.Kind == row.UUID {
			continue // see withoutStatistics
		}
		if column.Lower, column.Upper = c.bounds(); c.typ.Width == 0 {
			column.Lower, column.Upper = slices.Clone(c.typ.Prefix(column.Lower, boundLength)), shortUpperBound(c.typ, column.Upper)
		}
	}
}

// shortUpperBound gives a short value that is not below a text or binary one, or if there is none, the value itself.
func shortUpperBound(t *row.Type, value []byte) []byte {
	prefix := t.Prefix(value, boundLength)
	for len(prefix) > 0 && len(prefix) < len(value) {
		last, size := rune(prefix[len(prefix)-1]), 1
		if t.Kind == row.String {
			last, size = utf8.DecodeLastRune(prefix)
		}
		prefix = slices.Clip(prefix[:len(prefix)-size])
		switch {
		case t.Kind == row.String && utf8.ValidRune(last+1):
			return utf8.AppendRune(prefix, last+1)
		case t.Kind != row.String && last < 0xff:
			return append(prefix, byte(last+1))
		}
	}
	return value
}
