package row

import (
	"fmt"

	icetable "github.com/apache/iceberg-go/table"
)

// An Order gives rows keys that sort as an Iceberg sort order does. It is not safe for concurrent use.
type Order struct {
	ID int

	typ     *Type
	fields  []orderField
	row     Values
	scratch []byte
}

type orderField struct {
	path                  []int
	transform             transform
	result                *Type
	descending, nullsLast bool
}

// NewOrder compiles a sort order for rows of the type.
func (t *Type) NewOrder(order icetable.SortOrder) (*Order, error) {
	o := &Order{ID: order.OrderID(), typ: t, row: t.NewValues(), scratch: []byte{}}
	for i, f := range order.Fields() {
		path, source := t.find(f.SourceID())
		if source == nil || len(f.SourceIDs) != 1 {
			return nil, fmt.Errorf("term %d of the sort order (sort_by): its column is missing, or inside a list or map", i+1)
		}
		field := orderField{path: path, descending: f.Direction == icetable.SortDESC, nullsLast: f.NullOrder == icetable.NullsLast}
		var err error
		if field.transform, err = source.transform(f.Transform); err == nil {
			field.result, err = NewType(f.Transform.ResultType(source.Iceberg))
		}
		if err != nil {
			return nil, fmt.Errorf("sort field %d: %w", i+1, err)
		}
		o.fields = append(o.fields, field)
	}
	return o, nil
}

// AppendKey appends a row's sort key.
func (o *Order) AppendKey(dst, row []byte) []byte {
	const nullFirst, present, nullLast = 0, 1, 2
	o.typ.Split(row, o.row)
	for _, f := range o.fields {
		switch value := o.typ.at(o.row, f.path); {
		case value != nil && f.transform != nil:
			o.scratch = f.transform(o.scratch[:0], value)
			start := len(dst) + 1
			dst = f.result.AppendKey(append(dst, present), o.scratch)
			for i := start; f.descending && i < len(dst); i++ {
				dst[i] = ^dst[i]
			}
		case f.nullsLast:
			dst = append(dst, nullLast)
		default:
			dst = append(dst, nullFirst)
		}
	}
	return dst
}
