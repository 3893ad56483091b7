package row

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Values has one value for each field of a type.
type Values [][]byte

// NewValues makes room for the values of the type's fields.
func (t *Type) NewValues() Values { return make(Values, len(t.Fields)) }

// Join appends the struct made of values, or for a list or map, one element.
func (t *Type) Join(dst []byte, values Values) []byte {
	nulls := len(dst)
	dst = append(dst, make([]byte, (len(values)+7)/8)...)
	for i, v := range values {
		switch {
		case v == nil:
			dst[nulls+i>>3] |= 1 << (i & 7)
		case t.Fields[i].Width == 8:
			dst = binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64(v))
		case t.Fields[i].Width > 0:
			dst = append(dst, v...)
		default:
			dst = append(binary.AppendUvarint(dst, uint64(len(v))), v...)
		}
	}
	return dst
}

// JoinedSize is the number of bytes that Join would append.
func (t *Type) JoinedSize(values Values) int {
	size := (len(values) + 7) / 8
	for i, v := range values {
		size += len(v)
		if v != nil && t.Fields[i].Width == 0 {
			size += (bits.Len(uint(len(v))|1) + 6) / 7
		}
	}
	return size
}

// Split undoes Join: it points values into the struct that data starts with, and returns what follows it.
func (t *Type) Split(data []byte, values Values) (rest []byte) {
	nulls, rest := t.cutNulls(data)
	for i := range values {
		if isNull(nulls, i) {
			values[i] = nil
		} else {
			values[i], rest = cut(rest, t.Fields[i].Width)
		}
	}
	return rest
}

func (t *Type) cutNulls(data []byte) (nulls, rest []byte) {
	n := (len(t.Fields) + 7) / 8
	return data[:n], data[n:]
}

func isNull(nulls []byte, i int) bool { return nulls[i>>3]&(1<<(i&7)) != 0 }

// cut takes one value off the front of data.
func cut(data []byte, width int) (value, rest []byte) {
	if width > 0 {
		return data[:width], data[width:]
	}
	length, n := binary.Uvarint(data)
	end := n + int(length)
	return data[n:end], data[end:]
}

// Size bounds the bytes that a value takes in Arrow, where nulls are not free.
func (t *Type) Size(value []byte) int {
	if !t.repeats || value == nil {
		return t.nullSize + len(value)
	}
	size, values := 5, t.NewValues()
	for len(value) > 0 {
		value = t.Split(value, values)
		for i, v := range values {
			size += t.Fields[i].Size(v)
		}
	}
	return size
}

// SizeOver gives the Size of the struct made of values if that is above a limit, and otherwise 0.
func (t *Type) SizeOver(values Values, limit int) int {
	size := t.nullSize + (len(values)+7)/8
	for _, v := range values {
		size += len(v) + binary.MaxVarintLen32
	}
	// An element takes at least a byte of its list, and in Arrow at most what a null one does beside its bytes.
	if size > limit || (t.repeats && size*t.largestNull > limit) {
		size = t.Size(t.Join(nil, values))
	}
	if size <= limit {
		return 0
	}
	return size
}

// SortMap orders the entries of a map in place, and refuses a key that appears twice.
func (t *Type) SortMap(value []byte) error {
	type entry struct{ key, whole []byte }
	var entries []entry
	values := t.NewValues()
	for rest := slices.Clone(value); len(rest) > 0; {
		start := rest
		rest = t.Split(rest, values)
		entries = append(entries, entry{t.Fields[0].AppendKey(nil, values[0]), start[:len(start)-len(rest)]})
	}
	slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	for i, e := range entries {
		if i > 0 && bytes.Equal(e.key, entries[i-1].key) {
			return errors.New("a key appears twice in the map")
		}
		value = value[copy(value, e.whole):]
	}
	return nil
}

// AppendKey appends a value in a form that sorts as the values do, and that no other value's form starts with.
// It stays the same when the type is widened.
func (t *Type) AppendKey(dst, value []byte) []byte {
	switch t.Kind {
	case Int, Date, Long, Time, Timestamp, TimestampTz:
		return binary.BigEndian.AppendUint64(dst, uint64(Integer(value))^1<<63)
	case Decimal:
		start := len(dst)
		dst = append(dst, value...)
		slices.Reverse(dst[start:])
		dst[start] ^= 0x80
		return dst
	case Float, Double:
		return binary.BigEndian.AppendUint64(dst, orderedBits(value))
	case Boolean, UUID, Fixed:
		return append(dst, value...)
	}
	for {
		before, after, found := bytes.Cut(value, []byte{0})
		if dst = append(dst, before...); !found {
			return append(dst, 0, 1)
		}
		dst, value = append(dst, 0, 0xff), after
	}
}

// cutKey undoes AppendKey for a type that is not nested.
func (t *Type) cutKey(key []byte) (value, rest []byte) {
	switch t.Kind {
	case Int, Date, Long, Time, Timestamp, TimestampTz:
		return t.AppendInteger(nil, int64(binary.BigEndian.Uint64(key)^1<<63)), key[8:]
	case Float, Double:
		ordered := binary.BigEndian.Uint64(key)
		return t.AppendReal(nil, math.Float64frombits(ordered^(uint64(int64(^ordered)>>63)|1<<63))), key[8:]
	case Boolean, UUID, Fixed:
		return key[:t.Width], key[t.Width:]
	case String, Binary:
		for value = []byte{}; ; value = append(value, 0) {
			before, after, _ := bytes.Cut(key, []byte{0})
			if value, key = append(value, before...), after[1:]; after[0] == 1 {
				return value, key
			}
		}
	}
	value = slices.Clone(key[:t.Width])
	value[0] ^= 0x80
	slices.Reverse(value)
	return value, key[t.Width:]
}

// Compare orders two values that are not null or nested. Zero comes after minus zero, and NaN last.
func (t *Type) Compare(a, b []byte) int {
	switch t.Kind {
	case Int, Long, Date, Time, Timestamp, TimestampTz:
		return cmp.Compare(Integer(a), Integer(b))
	case Float, Double:
		return cmp.Compare(orderedBits(a), orderedBits(b))
	case Decimal:
		return Unscaled(a).Cmp(Unscaled(b))
	}
	return bytes.Compare(a, b)
}

func orderedBits(value []byte) uint64 {
	b := math.Float64bits(Real(value))
	return b ^ (uint64(int64(b)>>63) | 1<<63)
}

// Integer reads an int, long, date, time or timestamp.
func Integer(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}

// AppendInteger appends an int, long, date, time or timestamp.
func (t *Type) AppendInteger(dst []byte, n int64) []byte {
	if t.Width == 4 {
		return binary.LittleEndian.AppendUint32(dst, uint32(n))
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(n))
}

// Real reads a float or double.
func Real(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

// AppendReal appends a float or double. Every NaN becomes Java's, so that NaNs are equal and sort last.
func (t *Type) AppendReal(dst []byte, f float64) []byte {
	if math.IsNaN(f) {
		f = math.Float64frombits(0x7ff8 << 48)
	}
	if t.Width == 4 {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

// Unscaled reads a decimal.
func Unscaled(value []byte) decimal128.Num {
	return decimal128.New(int64(binary.LittleEndian.Uint64(value[8:])), binary.LittleEndian.Uint64(value))
}

// AppendUnscaled appends a decimal.
func AppendUnscaled(dst []byte, n decimal128.Num) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, n.LowBits()), uint64(n.HighBits()))
}

// AppendSingle appends Iceberg's single-value form, which bounds and bucket hashes use.
func (t *Type) AppendSingle(dst, value []byte) []byte {
	if t.Kind != Decimal {
		return append(dst, value...)
	}
	// The shortest big-endian two's complement: drop bytes that only repeat the sign.
	top := len(value) - 1
	for top > 0 && value[top] == byte(int8(value[top-1])>>7) {
		top--
	}
	for ; top >= 0; top-- {
		dst = append(dst, value[top])
	}
	return dst
}

// FromSingle undoes AppendSingle.
func (t *Type) FromSingle(single []byte) []byte {
	if t.Kind != Decimal {
		return single
	}
	value := bytes.Repeat([]byte{byte(int8(single[0]) >> 7)}, t.Width)
	copy(value[t.Width-len(single):], single)
	slices.Reverse(value)
	return value
}
