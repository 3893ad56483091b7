package pages

import (
	"slices"

	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazildb/frazil/internal/row"
)

// Parquet's physical types.
const typeBoolean, typeInt32, typeInt64, typeFloat, typeDouble, typeBytes, typeFixed = 0, 1, 2, 4, 5, 6, 7

// A physical is how a type that is not nested is stored.
type physical struct {
	*row.Type
	stored int // Parquet's type
	width  int // of a value; 0 for text and binary. A boolean takes a bit in a page, and a byte elsewhere
}

func physicalOf(t *row.Type) physical {
	p := physical{Type: t, width: t.Width}
	switch {
	case t.Kind == row.Boolean:
		p.stored = typeBoolean
	case t.Kind == row.Float:
		p.stored = typeFloat
	case t.Kind == row.Double:
		p.stored = typeDouble
	case t.Width == 0:
		p.stored = typeBytes
	case t.Kind == row.UUID, t.Kind == row.Fixed:
		p.stored = typeFixed
	case t.Kind == row.Decimal && t.Precision > 18:
		p.stored, p.width = typeFixed, int(pqarrow.DecimalSize(int32(t.Precision)))
	case t.Width == 4, t.Kind == row.Decimal && t.Precision <= 9:
		p.stored, p.width = typeInt32, 4
	default:
		p.stored, p.width = typeInt64, 8
	}
	return p
}

// appendStored appends a value as Parquet has it, without any length.
func (p physical) appendStored(dst, value []byte) []byte {
	if p.Kind != row.Decimal {
		return append(dst, value...)
	}
	if dst = append(dst, value[:p.width]...); p.stored == typeFixed {
		slices.Reverse(dst[len(dst)-p.width:])
	}
	return dst
}

// decimal undoes appendStored for one, in the room given.
func (p physical) decimal(room *[16]byte, stored []byte) []byte {
	unscaled := append(room[:0], stored...)
	if p.stored == typeFixed {
		slices.Reverse(unscaled)
	}
	for sign := byte(int8(unscaled[p.width-1]) >> 7); len(unscaled) < len(room); {
		unscaled = append(unscaled, sign)
	}
	return unscaled
}

// annotate appends the fields of a leaf's schema element from its converted type on.
func (p physical) annotate(t *thrift, id int) {
	const micros = 2
	temporal := func() {
		t.field(1, truth(p.Kind == row.TimestampTz))
		t.structure(2, func() { t.structure(micros, nil) })
	}
	var logical int
	var details func()
	switch p.Kind {
	case row.String:
		logical = 1
		t.i32(6, 0)
	case row.Decimal:
		logical, details = 5, func() { t.i32(1, p.Scale); t.i32(2, p.Precision) }
		t.i32(6, 5)
		t.i32(7, p.Scale)
		t.i32(8, p.Precision)
	case row.Date:
		logical = 6
		t.i32(6, 6)
	case row.Time:
		logical, details = 7, temporal
		t.i32(6, 8)
	case row.Timestamp, row.TimestampTz:
		logical, details = 8, temporal
		t.i32(6, 10) // as Java does, also without a zone
	case row.UUID:
		logical = 14
	}
	if t.i32(9, id); logical != 0 {
		t.structure(10, func() { t.structure(logical, details) })
	}
}
