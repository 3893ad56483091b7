package pages

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/frazildb/frazil/internal/row"
)

// Bounds are the counts and extremes of some of a column's values. The extremes are as a row holds them, leave NaN out,
// and are nil if there is no other value.
type Bounds struct {
	Values, Nulls, NaNs int64 // Values counts the others too
	Lower, Upper        []byte
}

// Include counts in a value that is not null, but does not add to Values.
func (b *Bounds) Include(t *row.Type, value []byte) {
	switch {
	case (t.Kind == row.Float || t.Kind == row.Double) && math.IsNaN(row.Real(value)):
		b.NaNs++
	case b.Lower == nil:
		b.Lower, b.Upper = append([]byte{}, value...), append([]byte{}, value...)
	case t.Compare(value, b.Lower) < 0:
		b.Lower = append(b.Lower[:0], value...)
	case t.Compare(value, b.Upper) > 0:
		b.Upper = append(b.Upper[:0], value...)
	}
}

func (b *Bounds) add(t *row.Type, other Bounds) {
	if b.Values, b.Nulls, b.NaNs = b.Values+other.Values, b.Nulls+other.Nulls, b.NaNs+other.NaNs; other.Lower != nil {
		b.Include(t, other.Lower)
		b.Include(t, other.Upper)
	}
}

// includePlain counts in the values of a page.
func (b *Bounds) includePlain(p physical, values []byte) {
	var room [16]byte
	include := func(stored []byte) {
		if p.Kind == row.Decimal {
			stored = p.decimal(&room, stored)
		}
		b.Include(p.Type, stored)
	}
	var lower, upper []byte
	switch {
	case len(values) == 0:
		return
	case p.stored == typeInt64:
		low, high := int64(math.MaxInt64), int64(math.MinInt64)
		for ; len(values) >= 8; values = values[8:] {
			n := int64(binary.LittleEndian.Uint64(values))
			low, high = min(low, n), max(high, n)
		}
		lower, upper = binary.LittleEndian.AppendUint64(nil, uint64(low)), binary.LittleEndian.AppendUint64(nil, uint64(high))
	case p.stored == typeInt32:
		low, high := int32(math.MaxInt32), int32(math.MinInt32)
		for ; len(values) >= 4; values = values[4:] {
			n := int32(binary.LittleEndian.Uint32(values))
			low, high = min(low, n), max(high, n)
		}
		lower, upper = binary.LittleEndian.AppendUint32(nil, uint32(low)), binary.LittleEndian.AppendUint32(nil, uint32(high))
	case p.stored == typeBytes:
		lower, upper = extremes(values)
	default:
		for ; len(values) > 0; values = values[p.width:] {
			include(values[:p.width])
		}
		return
	}
	include(lower)
	include(upper)
}

// extremes finds the lowest and highest of some values that each stand behind their length.
func extremes(values []byte) (lower, upper []byte) {
	var low, high uint64 // their first bytes, which settle most comparisons
	for first := true; len(values) > 0; first = false {
		end := 4 + binary.LittleEndian.Uint32(values)
		value := values[4:end]
		var start uint64
		if values = values[end:]; len(value) >= 8 {
			start = binary.BigEndian.Uint64(value)
		} else {
			for i, c := range value {
				start |= uint64(c) << (56 - 8*i)
			}
		}
		if first || start < low || (start == low && bytes.Compare(value, lower) < 0) {
			lower, low = value, start
		}
		if first || start > high || (start == high && bytes.Compare(value, upper) > 0) {
			upper, high = value, start
		}
	}
	return lower, upper
}
