package row

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// primitiveGetter reads the non-null values of an array, or returns nil if its type cannot be converted.
func (t *Type) primitiveGetter(a arrow.Array, zone *time.Location) Getter {
	switch a := a.(type) {
	case *array.Boolean:
		if t.Kind == Boolean {
			return computed(func(dst []byte, i int) ([]byte, error) {
				if a.Value(i) {
					return append(dst, 1), nil
				}
				return append(dst, 0), nil
			})
		}
	case array.StringLike:
		return t.textGetter(a, zone)
	case interface{ Value(int) []byte }:
		if t.Kind == Binary || t.Kind == Fixed || t.Kind == UUID {
			return func(i int) ([]byte, error) {
				value := a.Value(i)
				return present(value), t.checkLength(len(value))
			}
		}
	case *array.Date32:
		return temporalGetter(t, a.Values(), 24*time.Hour, Date, nil)
	case *array.Date64:
		return temporalGetter(t, a.Values(), time.Millisecond, Date, nil)
	case *array.Time32:
		return temporalGetter(t, a.Values(), a.DataType().(*arrow.Time32Type).Unit.Multiplier(), Time, nil)
	case *array.Time64:
		return temporalGetter(t, a.Values(), a.DataType().(*arrow.Time64Type).Unit.Multiplier(), Time, nil)
	case *array.Timestamp:
		source, kind := a.DataType().(*arrow.TimestampType), TimestampTz
		if source.TimeZone == "" || (source.TimeZone == "UTC" && t.Kind != TimestampTz) {
			kind = Timestamp
		}
		return temporalGetter(t, a.Values(), source.Unit.Multiplier(), kind, zone)
	default:
		return t.numberGetter(a)
	}
	return nil
}

// computed makes a getter that owns the memory of its values.
func computed(appendValue func(dst []byte, i int) ([]byte, error)) Getter {
	scratch := make([]byte, 0, 16)
	return func(i int) ([]byte, error) {
		value, err := appendValue(scratch[:0], i)
		if err == nil {
			scratch = value
		}
		return value, err
	}
}

// present keeps an empty value from being taken for null.
func present(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// isASCII reports whether text has some bytes, and none above 127.
func isASCII(text []byte) bool {
	all, some := uint64(0), len(text) > 0
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return some && all&0x8080808080808080 == 0
}

func (t *Type) textGetter(a array.StringLike, zone *time.Location) Getter {
	text := func(i int) []byte {
		s := a.Value(i)
		return present(unsafe.Slice(unsafe.StringData(s), len(s)))
	}
	switch {
	case t.Kind == String:
		if plain, ok := a.(*array.String); ok && plain.Len() > 0 && isASCII(plain.ValueBytes()) { // so every part of it is UTF-8 too
			offsets, data := plain.ValueOffsets(), plain.Data().Buffers()[2].Bytes()
			return func(i int) ([]byte, error) { return data[offsets[i]:offsets[i+1]], nil }
		}
		return func(i int) ([]byte, error) {
			if value := text(i); utf8.Valid(value) {
				return value, nil
			}
			return nil, errors.New("the Arrow string is not UTF-8")
		}
	case t.Nested() || t.Kind == Binary || t.Kind == Fixed:
		return nil
	}
	return computed(func(dst []byte, i int) ([]byte, error) { return t.ParseText(dst, text(i), zone) })
}

func temporalGetter[T ~int32 | ~int64](t *Type, values []T, unit time.Duration, from Kind, zone *time.Location) Getter {
	fits := t.Kind == from || (from == Timestamp && t.Kind == Date) ||
		((from == Timestamp || from == Date) && (t.Kind == Timestamp || t.Kind == TimestampTz))
	if !fits {
		return nil
	}
	return computed(func(dst []byte, i int) (_ []byte, err error) {
		n := int64(values[i])
		switch factor := unit.Microseconds(); {
		case factor == 0 && n%1000 != 0:
			return nil, errFinerThanMicros
		case factor == 0:
			n /= 1000
		case factor > 1 && (n > math.MaxInt64/factor || n < math.MinInt64/factor):
			return nil, t.errRange()
		default:
			n *= factor
		}
		switch {
		case t.Kind == Date && n%microsPerDay != 0:
			return nil, errors.New("a date cannot hold a time of day")
		case t.Kind == Date:
			n /= microsPerDay
		case t.Kind == TimestampTz && from != TimestampTz:
			if n, err = localize(n, zone); err != nil {
				return nil, err
			}
		}
		return t.appendChecked(dst, n)
	})
}

func (t *Type) numberGetter(a arrow.Array) Getter {
	if t.Kind < Int || t.Kind > Decimal {
		return nil
	}
	if (t.Kind == Int || t.Kind == Long) && arrow.TypeEqual(a.DataType(), t.Arrow) && a.Len() > 0 {
		width := t.Width
		data := a.Data().Buffers()[1].Bytes()[a.Data().Offset()*width:]
		return func(i int) ([]byte, error) { return data[i*width : (i+1)*width], nil }
	}
	switch a := a.(type) {
	case *array.Int8:
		return integerGetter(t, a.Values())
	case *array.Int16:
		return integerGetter(t, a.Values())
	case *array.Int32:
		return integerGetter(t, a.Values())
	case *array.Int64:
		return integerGetter(t, a.Values())
	case *array.Uint8:
		return integerGetter(t, a.Values())
	case *array.Uint16:
		return integerGetter(t, a.Values())
	case *array.Uint32:
		return integerGetter(t, a.Values())
	case *array.Uint64:
		return t.spelled(func(dst []byte, i int) []byte { return strconv.AppendUint(dst, a.Value(i), 10) })
	case *array.Float16:
		return t.realGetter(func(i int) float64 { return float64(a.Value(i).Float32()) }, 32)
	case *array.Float32:
		return t.realGetter(func(i int) float64 { return float64(a.Value(i)) }, 32)
	case *array.Float64:
		return t.realGetter(a.Value, 64)
	}
	return t.decimalGetter(a)
}

func integerGetter[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](t *Type, values []T) Getter {
	if t.Kind == Int || t.Kind == Long {
		return computed(func(dst []byte, i int) ([]byte, error) { return t.appendChecked(dst, int64(values[i])) })
	}
	return t.spelled(func(dst []byte, i int) []byte { return strconv.AppendInt(dst, int64(values[i]), 10) })
}

func (t *Type) realGetter(value func(int) float64, bits int) Getter {
	switch t.Kind {
	case Int, Long:
		return t.spelled(func(dst []byte, i int) []byte {
			if f := value(i); f == math.Trunc(f) {
				return strconv.AppendFloat(dst, f, 'f', 0, 64) // every digit, where the shortest form would round
			}
			return appendRealText(dst, value(i), bits)
		})
	case Decimal:
		return t.spelled(func(dst []byte, i int) []byte { return appendRealText(dst, value(i), bits) })
	}
	return computed(func(dst []byte, i int) ([]byte, error) {
		f := value(i)
		if t.Kind == Float && math.IsInf(float64(float32(f)), 0) && !math.IsInf(f, 0) {
			return nil, t.errRange()
		}
		return t.AppendReal(dst, f), nil
	})
}

func (t *Type) decimalGetter(a arrow.Array) Getter {
	source, ok := a.DataType().(arrow.DecimalType)
	if !ok {
		return nil
	}
	var digits func(i int) string
	switch a := a.(type) {
	case *array.Decimal32:
		digits = func(i int) string { return strconv.Itoa(int(a.Value(i))) }
	case *array.Decimal64:
		digits = func(i int) string { return strconv.FormatInt(int64(a.Value(i)), 10) }
	case *array.Decimal256:
		digits = func(i int) string { return a.Value(i).BigInt().String() }
	case *array.Decimal128:
		digits = func(i int) string { return a.Value(i).BigInt().String() }
		if t.Kind == Decimal && int(source.GetScale()) == t.Scale {
			return computed(func(dst []byte, i int) ([]byte, error) {
				if n := a.Value(i); n.FitsInPrecision(int32(t.Precision)) && n.Abs().Sign() >= 0 {
					return AppendUnscaled(dst, n), nil
				}
				return nil, t.errRange()
			})
		}
	}
	exponent := "e" + strconv.Itoa(-int(source.GetScale()))
	return t.spelled(func(dst []byte, i int) []byte { return append(append(dst, digits(i)...), exponent...) })
}

// spelled converts numbers by way of their text, so that unusual pairs of types follow the rules of JSON and CSV.
func (t *Type) spelled(appendText func(dst []byte, i int) []byte) Getter {
	var text []byte
	return computed(func(dst []byte, i int) ([]byte, error) {
		text = appendText(text[:0], i)
		return t.ParseText(dst, text, nil)
	})
}
