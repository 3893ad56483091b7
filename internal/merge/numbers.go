package merge

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazildb/frazil/internal/row"
)

func errOverflow(t *row.Type) error { return fmt.Errorf("the result would not fit the type %s", t) }

func sum(t *row.Type) function { return function{fold: add(t, false), undo: add(t, true)} }

func count(t *row.Type) function {
	one := t.AppendInteger(nil, 1)
	byOne := func(add step) step {
		return func(dst, sofar, _ []byte) ([]byte, bool, error) { return add(dst, sofar, one) }
	}
	return function{fold: byOne(add(t, false)), undo: byOne(add(t, true)), start: t.AppendInteger(nil, 0)}
}

func add(t *row.Type, subtract bool) step {
	zero := make([]byte, t.Width)
	return func(dst, sofar, value []byte) ([]byte, bool, error) {
		if sofar == nil {
			if sofar = zero; !subtract {
				return value, true, nil
			}
		}
		switch t.Kind {
		case row.Float, row.Double:
			a, b := row.Real(sofar), row.Real(value)
			if subtract {
				b = -b
			}
			return appendReal(dst, t, a+b, a, b)
		case row.Decimal:
			b := row.Unscaled(value)
			if subtract {
				b = b.Negate()
			}
			// Two numbers of 38 digits can wrap 128 bits, but never back to 38 digits.
			return appendDecimal(dst, t, row.Unscaled(sofar).Add(b))
		}
		a, b := row.Integer(sofar), row.Integer(value)
		if subtract {
			return appendInteger(dst, t, a-b, (a-b < a) == (b > 0))
		}
		return appendInteger(dst, t, a+b, (a+b > a) == (b > 0))
	}
}

func appendInteger(dst []byte, t *row.Type, n int64, exact bool) ([]byte, bool, error) {
	if !exact || (t.Kind == row.Int && n != int64(int32(n))) {
		return nil, false, errOverflow(t)
	}
	return t.AppendInteger(dst, n), false, nil
}

// appendReal takes an infinity for an overflow, unless an operand was one.
func appendReal(dst []byte, t *row.Type, result, a, b float64) ([]byte, bool, error) {
	grown := t.AppendReal(dst, result)
	if math.IsInf(row.Real(grown[len(dst):]), 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0) {
		return nil, false, errOverflow(t)
	}
	return grown, false, nil
}

func appendDecimal(dst []byte, t *row.Type, n decimal128.Num) ([]byte, bool, error) {
	if limit := decimal128.GetScaleMultiplier(t.Precision); !n.Less(limit) || !n.Greater(limit.Negate()) {
		return nil, false, errOverflow(t)
	}
	return row.AppendUnscaled(dst, n), false, nil
}

func product(t *row.Type) function {
	return function{fold: multiply(t, false), undo: multiply(t, true)}
}

var errFactor = errors.New("it is zero, or no factor of the product, so it cannot be retracted")

func multiply(t *row.Type, divide bool) step {
	return func(dst, sofar, value []byte) ([]byte, bool, error) {
		switch {
		case sofar == nil && divide:
			return nil, false, errFactor
		case sofar == nil:
			return value, true, nil
		case t.Kind == row.Float || t.Kind == row.Double:
			a, b := row.Real(sofar), row.Real(value)
			if !divide {
				return appendReal(dst, t, a*b, a, b)
			} else if b == 0 {
				return nil, false, errFactor
			}
			return appendReal(dst, t, a/b, a, b)
		}
		n, by, unit := exact(t, sofar), exact(t, value), decimal128.GetScaleMultiplier(t.Scale).BigInt()
		if divide {
			by, unit = unit, by
		}
		if unit.Sign() == 0 {
			return nil, false, errFactor
		}
		n, rest := n.QuoRem(n.Mul(n, by), unit, new(big.Int))
		switch {
		case t.Kind != row.Decimal && rest.Sign() != 0:
			return nil, false, errFactor
		case t.Kind != row.Decimal:
			return appendInteger(dst, t, n.Int64(), n.IsInt64())
		case rest.Lsh(rest, 1).CmpAbs(unit) >= 0: // half rounds away from zero
			n.Add(n, big.NewInt(int64(rest.Sign()*unit.Sign())))
		}
		if n.BitLen() > 127 {
			return nil, false, errOverflow(t)
		}
		return appendDecimal(dst, t, decimal128.FromBigInt(n))
	}
}

func exact(t *row.Type, value []byte) *big.Int {
	if t.Kind == row.Decimal {
		return row.Unscaled(value).BigInt()
	}
	return big.NewInt(row.Integer(value))
}
